"""Fuzz the corpus reader: python tests/fuzz/fuzz_corpus.py -max_total_time=600

An input's first byte chooses the options, and the rest is the file.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["bagmix.io"]):
    from bagmix.io.corpora.files import FORMATS, read_corpus, read_corpus_file

OPTIONS = list(product([None, *FORMATS], [None, 3]))
SEEDS = [
    b"2 0:2 2:1.5\n0\n1 1:4\n",
    b"3 0:2 2:1e1\n-1\n+3 qid:1 1:4 # note\n",
    b"4\n3\n2\n1 1 2\n3 2 4\n",
    b"%%MatrixMarket matrix coordinate real general\n% note\n4 3 2\n1 1 2\n3 2 4\n",
    b"%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n1 1\n3 2\n",
    b"%%MatrixMarket matrix array integer symmetric\n2 2\n1\n0\n2\n",
]


def main(folder):
    path, corpus = folder / "counts.txt", folder / "corpus"
    corpus.mkdir()
    for number, content in enumerate(SEEDS):
        (corpus / str(number)).write_bytes(b"\0" + content)

    def read_or_refuse(data):
        format, n_words = OPTIONS[data[0] % len(OPTIONS) if data else 0]
        path.write_bytes(data[1:])
        try:
            matrix = read_corpus(path, format=format, n_words=n_words)
            labels = read_corpus_file(path, format=format, n_words=n_words).labels
        except ValueError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
        else:
            matrix.check_format(full_check=True)
            assert np.isfinite(matrix.data).all() and (matrix.data > 0).all()
            assert labels is None or len(labels) == matrix.shape[0]
            assert n_words in (None, matrix.shape[1])

    atheris.Setup([*sys.argv, str(corpus)], read_or_refuse)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
