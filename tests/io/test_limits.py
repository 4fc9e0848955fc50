"""No reader unpacks far more than its file's size, and each reads a large file of ordinary data."""

import bz2
import gzip
import io
import lzma
import tracemalloc
import zipfile
from contextlib import contextmanager

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from bagmix import DescriptorFiles, read_corpus
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.labels import listed_files, with_label_file
from bagmix.datasets.reading import Reading
from bagmix.datasets.tables import bags_in_table, texts_in_table
from bagmix.io.text import read_lines, read_text
from bagmix.utils import unpacking
from bagmix.utils.errors import UnreadableFile

LINES = 2000
BANNER = "%%MatrixMarket matrix coordinate real general\n"
# For each kind of file: its header, one line with room for a number, and a reader that counts what it has read.
READERS = {
    "bags": ("bag,x\n", "a,{}\n", lambda path: len(bags_in_table(path, Reading(bag_column="bag"))[0])),
    "texts": ("text\n", "word {}\n", lambda path: len(texts_in_table(path, Reading(text_column="text")))),
    "text": ("", "word {}\n", lambda path: len(read_text(path, "utf-8").splitlines())),
    "words": ("", "word{}\n", lambda path: len(read_lines(path))),
    "labels": ("label,note\n", "cat,{}\n", lambda path: len(with_label_file(Dataset([""] * LINES), Reading(path)))),
    "files": (
        "path,label,note\n",
        "a.png,cat,{}\n",
        lambda path: LINES * len(listed_files(path.parent, [], Reading(path))),
    ),
    "ldac": ("", "1 0:{}\n", lambda path: read_corpus(path).shape[0]),
    "svmlight": ("", "-1 0:{}\n", lambda path: read_corpus(path).shape[0]),
    "uci": (f"{LINES}\n1\n{LINES}\n", "1 1 {}\n", lambda path: read_corpus(path).shape[0]),
    "mm": (f"{BANNER}{LINES} 1 {LINES}\n", "1 1 {}\n", lambda path: read_corpus(path).shape[0]),
}
each_reader = pytest.mark.parametrize(("header", "line", "read"), READERS.values(), ids=READERS)
each_compression = pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED", 1000)


@contextmanager
def refused(pattern):
    """The refusal must come before the memory is taken."""
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableFile, match=pattern):
            yield
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def descriptors_in(path):
    return DescriptorFiles().transform([path])[0].load().descriptors


def npy_header(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue()


@each_reader
@each_compression
def test_repetition_is_refused_and_ordinary_data_is_read(header, line, read, suffix, module, tmp_path, low_limit):
    (tmp_path / "a.png").touch()
    path = tmp_path / f"data.{suffix}"
    numbers = np.random.default_rng(0).integers(1, 10**6, LINES)
    path.write_bytes(module.compress((header + "".join(map(line.format, numbers))).encode()))
    assert read(path) == LINES
    path.write_bytes(module.compress((header + line.format(1) * 10 * LINES).encode()))
    with refused(rf"data\.{suffix}: it unpacks to more than .*; if that is meant, unpack it"):
        read(path)


@pytest.mark.parametrize("piece", [b"1 0:1\n", b"word "], ids=["lines", "one line"])
def test_gigabytes_from_a_small_file_are_refused(piece, tmp_path):
    path = tmp_path / "data.gz"
    path.write_bytes(gzip.compress(piece * 2_000_000) * 100)
    with refused("data.gz: it unpacks to more than 250 MB"):
        read_corpus(path)


def test_millions_of_short_lines_count_for_more_than_their_bytes(tmp_path):
    (tmp_path / "words.gz").write_bytes(gzip.compress(b"a\n" * 10**6) * 10)
    with refused("words.gz: it unpacks to more than 250 MB"):
        read_lines(tmp_path / "words.gz")


def test_pandas_can_read_through_the_limit(tmp_path):
    (tmp_path / "a.csv.xz").write_bytes(lzma.compress(b"x\n1\n2\n"))
    with unpacking.open_unpacked(tmp_path / "a.csv.xz") as file:
        assert pd.read_csv(file)["x"].tolist() == [1, 2]


@each_reader
def test_an_endless_line_is_refused(header, line, read, tmp_path, monkeypatch):
    monkeypatch.setattr("bagmix.io.text.MAX_LINE", 1000)
    (tmp_path / "data").write_text(header + "1" * 1001)
    with refused(r"data: line \d is longer than the limit of 1,000"):
        read(tmp_path / "data")


@pytest.mark.parametrize(
    "text", ["{}\n3\n1\n1 1 1\n", BANNER + "{} 3 1\n1 1 1\n", BANNER.replace("coordinate", "array") + "{} 0\n"]
)
def test_a_header_may_declare_many_empty_documents_but_not_millions(text, tmp_path):
    path = tmp_path / "corpus"
    path.write_text(text.format(10**6))
    assert read_corpus(path).shape[0] == 10**6
    path.write_text(text.format(10**8))
    with refused("corpus: it declares 100,000,000 documents .*leave out the empty ones"):
        read_corpus(path)


@pytest.mark.parametrize(
    ("layout", "shape"), [("coo", (10**8, 3)), ("csc", (10**8, 3)), ("dia", (10**8, 3)), ("csr", (1, 10**12))]
)
def test_a_sparse_archive_of_a_huge_shape_is_refused(layout, shape, tmp_path):
    sparse.save_npz(tmp_path / "a.npz", sparse.coo_array(([1.0], ([0], [0])), shape).asformat(layout))
    with refused(f"a.npz: it declares {shape[0]:,} documents"):
        read_corpus(tmp_path / "a.npz")


def save_corpus(path, values, compressed):
    sparse.save_npz(path, sparse.csr_array(values), compressed)


def save_archive(path, values, compressed):
    (np.savez_compressed if compressed else np.savez)(path, features=values)


def save_hdf5(path, values, compressed):
    with h5py.File(path, "w") as file:
        file.create_dataset("features", data=values, compression="gzip" if compressed else None)


@pytest.mark.parametrize(
    ("name", "save", "read"),
    [
        ("a.npz", save_corpus, lambda path: read_corpus(path).toarray()),
        ("a.npz", save_archive, descriptors_in),
        ("a.h5", save_hdf5, descriptors_in),
    ],
)
def test_repetitive_arrays_must_be_saved_uncompressed(name, save, read, tmp_path, low_limit):
    path, ordinary, repetitive = tmp_path / name, np.random.default_rng(0).poisson(1, (2000, 50)), np.ones((500, 1000))
    for values, compressed in (ordinary, True), (repetitive, False):
        save(path, values, compressed)
        assert_array_equal(read(path), values)
    save(path, repetitive, compressed=True)
    with refused(f"{name}: its .* unpacks to more than .*compress"):
        read(path)


def test_a_header_that_claims_more_than_the_file_holds_is_refused(tmp_path):
    claim = npy_header((10**8, 100)) + bytes(80)
    (tmp_path / "a.npy").write_bytes(claim)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.npy", claim)
    for name, read in ("a.npy", descriptors_in), ("a.npz", descriptors_in), ("a.npz", read_corpus):
        with refused(f"{name}: .*declares 80,000,000,000 bytes of values, and 80 follow"):
            read(tmp_path / name)


@pytest.mark.parametrize("name", ["features", "coords", "image_size"])
@pytest.mark.parametrize(
    "layout",
    [
        {"shape": (10**8, 2)},
        {"shape": (10**8, 2), "chunks": True, "compression": "gzip"},
        {"shape": (10**5, 2), "chunks": (1, 1)},
        {"shape": (1, 2), "chunks": (10**8, 2), "maxshape": (None, 2), "compression": "gzip"},
    ],
)
def test_huge_data_sets_that_were_never_written_are_refused(name, layout, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(name, dtype="f4", **layout)
        file.require_dataset("features", layout["shape"] if name == "features" else (1, 2), "f4")
    with refused(f"a.h5: its data set '/{name}'.* more than 250 MB"):
        descriptors_in(tmp_path / "a.h5")


def test_only_the_arrays_that_are_read_count(tmp_path, low_limit):
    rows, mask = np.eye(3), np.zeros((2000, 2000), bool)
    np.savez_compressed(tmp_path / "a.npz", features=rows, mask=mask)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["features"] = rows
        file.create_dataset("mask", mask.shape, bool)
    for name in "a.npz", "a.h5":
        assert_array_equal(descriptors_in(tmp_path / name), rows)
