import gzip

import numpy as np
import pytest
from PIL import Image
from scipy import sparse
from scipy.io import mmwrite
from sklearn.datasets import dump_svmlight_file

from bagmix.io.corpus import is_corpus_file, read_corpus, read_labelled_corpus
from bagmix.io.corpus_checks import MAX_DOCUMENTS, MAX_WORDS
from bagmix.io.text_lines import read_lines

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
    assert read_corpus(write(gzip.compress(text.encode()), "corpus.gz")).toarray().tolist() == COUNTS


@each_format
def test_labels_and_vocabulary_size(format, write):
    matrix, labels, declared = read_labelled_corpus(write(CLEAN[format]), n_words=7)
    assert matrix.shape == (4, 7)
    assert labels == (["3", "-1", "3", "3"] if format == "svmlight" else None)
    assert declared == (format in ("uci", "mm"))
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


def test_a_truncated_gzip_file_is_named(write):
    with pytest.raises(ValueError, match=r"corpus\.gz: cannot be unzipped"):
        read_corpus(write(gzip.compress(CLEAN["uci"].encode())[:-9], "corpus.gz"))


def test_the_name_or_the_format_settles_a_file_that_could_be_either(write):
    text = "1 3:1\n2 1:1 2:1\n"
    assert read_labelled_corpus(write(text))[1] is None
    assert read_labelled_corpus(write(text, "corpus.svm"))[1] == ["1", "2"]
    assert read_labelled_corpus(write(text), format="svmlight")[1] == ["1", "2"]


def test_svmlight_ids_do_not_depend_on_whether_word_0_occurs(write):
    assert read_corpus(write("-1 0:1 2:5\n"))[0, 2] == read_corpus(write("-1 2:5\n"))[0, 2] == 5


def test_files_that_scipy_and_scikit_learn_write(tmp_path):
    counts = np.random.default_rng(0).poisson(0.7, (12, 9))
    for matrix in counts, counts.T @ counts, counts / 4:
        for layout in np.asarray, sparse.coo_matrix:
            mmwrite(tmp_path / "a.mtx", layout(matrix))
            np.testing.assert_array_equal(read_corpus(tmp_path / "a.mtx").toarray(), matrix)
    mmwrite(tmp_path / "a.mtx", sparse.coo_matrix(counts), field="pattern")
    np.testing.assert_array_equal(read_corpus(tmp_path / "a.mtx").toarray(), counts > 0)
    dump_svmlight_file(counts, np.arange(12) % 3 + 1, str(tmp_path / "a.txt"), comment="note")
    matrix, labels, _ = read_labelled_corpus(tmp_path / "a.txt")
    np.testing.assert_array_equal(matrix.toarray(), counts)
    assert labels == ["1", "2", "3"] * 4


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
