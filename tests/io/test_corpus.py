import bz2
import gzip
import lzma

import numpy as np
import pytest
from PIL import Image
from scipy import sparse
from scipy.io import mmwrite
from sklearn.datasets import dump_svmlight_file

from bagmix.datasets.corpora import is_corpus_file
from bagmix.io.corpora.checks import MAX_DOCUMENTS, MAX_WORDS
from bagmix.io.corpora.files import read_corpus, read_corpus_file
from bagmix.io.text import read_lines

pytestmark = pytest.mark.filterwarnings("error")

COUNTS = [[2, 0, 1.5], [0, 0, 0], [0, 4, 0], [0, 0, 0]]
BANNER = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = {
    "ldac": "2 0:2 2:1.5\n0\n1 1:4\n0\n",
    "svmlight": "3 0:2 2:1.5\n-1\n+3 qid:1 1:4 # note\n3.0\n",
    "uci": "4\n3\n3\n1 1 2\n1 3 1.5\n3 2 4\n",
    "mm": BANNER + "% note\n4 3 3\n1 1 2\n1 3 1.5\n3 2 4\n",
}
JUMBLED = {
    "ldac": "3 2:1.5 0:1 0:1\n0\n1 1:4\n0\n",
    "svmlight": "3 2:1.5 0:1 0:1\n-1\n3 1:4\n3\n",
    "uci": "4\n3\n4\n3 2 4\n1 1 1\n1 3 1.5\n1 1 1\n",
    "mm": BANNER + "4 3 4\n3 2 4\n1 1 1\n1 3 1.5\n1 1 1\n",
}
LINE_OF_THE_FRACTION = {"ldac": 1, "svmlight": 1, "uci": 5, "mm": 5}
each_format = pytest.mark.parametrize("format", CLEAN)


@pytest.fixture
def write(tmp_path):
    def written(text, name="corpus.txt"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return written


@each_format
def test_files_as_people_save_them_give_the_clean_matrix(format, write):
    text = CLEAN[format]
    saved = [text.replace("\n", "\r\n"), "\ufeff" + text, text.replace(" ", "\t"), text + "\n", text.strip()]
    for variant in [text, JUMBLED[format], *saved]:
        for matrix in read_corpus(write(variant)), read_corpus(write(variant), format=format):
            assert isinstance(matrix, sparse.csr_matrix) and matrix.has_canonical_format
            assert matrix.toarray().tolist() == COUNTS


@each_format
def test_labels_and_vocabulary_size(format, write):
    corpus = read_corpus_file(write(CLEAN[format]))
    assert read_corpus(corpus.path, n_words=7).shape == (4, 7)
    assert corpus.labels == (["3", "-1", "3", "3"] if format == "svmlight" else None)
    assert corpus.declares_words == (format in ("uci", "mm"))
    with pytest.raises(ValueError, match=rf"corpus.txt: line {LINE_OF_THE_FRACTION[format]}: .*vocabulary's 2 words"):
        read_corpus(write(CLEAN[format]), n_words=2)


@each_format
@pytest.mark.parametrize("count", ["-1", "nan", "inf", "1e300", "x", "", "1,5", "1 5", "1:5"])
def test_a_bad_count_names_its_line(format, count, write):
    with pytest.raises(ValueError, match=rf"corpus.txt: line {LINE_OF_THE_FRACTION[format]}: "):
        read_corpus(write(CLEAN[format].replace("1.5", count)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 0:1 1:1\n3 0:1 1:1\n1 0:1\n", "line 2: .* has 2 id:count pairs"),
        ("2 0:1 1:1\n3 0:1 1:1\n", "line 2: "),
        ("3 0:1 1:1\n", "line 1: .*svmlight"),
        ("1 0:1\n\n1 0:1\n", "line 2: is blank"),
        ("1 -2:1\n", "line 1: the word id -2"),
        (f"1 {MAX_WORDS}:1\n", "line 1: .*limit"),
        (f"{MAX_DOCUMENTS + 1}\n3\n1\n1 1 1\n", "line 1: .*limit"),
        (f"{BANNER}1 {MAX_WORDS + 1} 1\n1 1 1\n", "line 2: .*limit"),
        (f"{BANNER}2 2 {10**12}\n1 1 1\n", "truncated"),
        ("2\n3\n1\n3 1 1\n", "line 4: the document id 3"),
        ("2\n3\n1\n1 0 1\n", "line 4: the word id 0"),
        ("2\n3\n1\n1 1 1\n2 1 1\n", "line 5: lies past"),
        (BANNER.replace("real", "complex"), "line 1: "),
        ("\n", "no documents"),
        (b"\xff\xfe1\0", "not UTF-8"),
    ],
)
def test_refusals(text, message, write):
    with pytest.raises(ValueError, match=f"corpus.txt: .*{message}"):
        read_corpus(write(text))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files(suffix, module, write):
    for text in CLEAN.values():
        assert read_corpus(write(module.compress(text.encode()), f"corpus.{suffix}")).toarray().tolist() == COUNTS
    assert read_corpus_file(write(module.compress(b"1 0:1\n"), f"corpus.svm.{suffix}")).labels == ["1"]
    for damaged in module.compress(CLEAN["uci"].encode())[:-9], CLEAN["uci"]:
        with pytest.raises(ValueError, match=rf"corpus\.{suffix}: cannot be unzipped"):
            read_corpus(write(damaged, f"corpus.{suffix}"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_and_then_read(encoding, write):
    path = write(CLEAN["svmlight"].replace("note", "café").encode(encoding))
    with pytest.raises(ValueError, match="`encoding="):
        read_corpus(path)
    assert read_corpus(path, encoding=encoding).toarray().tolist() == COUNTS
    with pytest.raises(ValueError, match="'ansii' is no text encoding"):
        read_corpus(path, encoding="ansii")


def test_the_name_or_the_format_settles_a_file_that_could_be_either(write):
    text = "1 3:1\n2 1:1 2:1\n"
    assert read_corpus_file(write(text)).labels is None
    assert read_corpus_file(write(text, "corpus.svm")).labels == ["1", "2"]
    assert read_corpus_file(write(text), format="svmlight").labels == ["1", "2"]


@pytest.mark.parametrize("zero_based", [True, False])
def test_svmlight_ids_count_as_the_header_or_the_option_says(zero_based, tmp_path):
    counts, path = [[0, 2, 1], [0, 0, 3]], str(tmp_path / "a.txt")
    dump_svmlight_file(counts, [2, 1], path, zero_based=zero_based, comment="note")
    assert read_corpus(path).toarray().tolist() == counts
    dump_svmlight_file(counts, [-1, 1], path, zero_based=zero_based)
    assert read_corpus(path, zero_based=zero_based).toarray().tolist() == counts


def test_svmlight_ids_count_from_1_if_only_that_fits_the_vocabulary(write):
    path = write("0 1:2 3:5\n")
    assert read_corpus(path, n_words=3).toarray().tolist() == [[2, 0, 5]]
    with pytest.warns(UserWarning, match="read as from 0.*zero_based"):
        assert read_corpus(path).toarray().tolist() == [[0, 2, 0, 5]]
    with pytest.raises(ValueError, match="from 0 or from 1; say which"):
        read_corpus(path, n_words=4)
    with pytest.raises(ValueError, match=r"line 1: the word id 3 .* numbered from 0"):
        read_corpus(write("0 0:2 3:5\n"), n_words=3)
    with pytest.raises(ValueError, match=r"line 1: the word id 0 .* numbered from 1"):
        read_corpus(write("0 0:2 3:5\n"), zero_based=False)


def test_files_that_scipy_and_scikit_learn_write(tmp_path):
    counts = np.random.default_rng(0).poisson(0.7, (12, 9))
    for matrix in counts, counts.T @ counts, counts / 4:
        for layout in np.asarray, sparse.coo_matrix:
            mmwrite(tmp_path / "a.mtx", layout(matrix))
            np.testing.assert_array_equal(read_corpus(tmp_path / "a.mtx").toarray(), matrix)
    mmwrite(tmp_path / "a.mtx", sparse.coo_matrix(counts), field="pattern")
    np.testing.assert_array_equal(read_corpus(tmp_path / "a.mtx").toarray(), counts > 0)
    dump_svmlight_file(counts, np.arange(12) % 3 + 1, str(tmp_path / "a.txt"), comment="note")
    corpus = read_corpus_file(tmp_path / "a.txt")
    np.testing.assert_array_equal(corpus.counts.toarray(), counts)
    assert corpus.labels == ["1", "2", "3"] * 4


def test_associated_press(data):
    matrix = read_corpus(data / "ap" / "ap.dat")
    assert matrix.shape == (2246, len(read_lines(data / "ap" / "vocab.txt")))
    assert matrix.sum() == 435_838


def test_read_lines(write):
    assert read_lines(write("\ufeffliving room\r\n猫\r\n\r\n")) == ["living room", "猫"]
    with pytest.raises(ValueError, match=r"corpus\.txt: line 2 is blank"):
        read_lines(write("a\n\nb\n"))


def test_is_corpus_file(write, tmp_path):
    Image.new("L", (4, 4)).save(tmp_path / "picture", "PNG")
    assert is_corpus_file(write(CLEAN["ldac"]))
    others = [tmp_path, tmp_path / "missing", tmp_path / "picture", write("", "a.JPG"), write("", "a.npy")]
    assert not any(map(is_corpus_file, others))
