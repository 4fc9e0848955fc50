"""Fuzz the model loader: python tests/fuzz/fuzz_model_file.py -max_total_time=600

Checksums would stop nearly every change to a whole file at the door. So an input's first byte chooses
whether the rest is the file, or one member of a sound zip.
"""

import sys
import tempfile
import zipfile
from pathlib import Path

import atheris
import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

with atheris.instrument_imports(include=["bagmix"]):
    from bagmix.io.models.file import load, save

SEED = {
    "model": make_pipeline(StandardScaler()).fit(np.eye(2)),
    "sparse": [sparse.csr_array(np.eye(2)), sparse.coo_matrix(np.eye(2))],
    "random": np.random.RandomState(0),
    (1, None): [np.array(["a", 1], object), np.float32(1), np.dtype("i4"), float, np.inf, Path("a"), {2}],
}


def main(folder):
    path, corpus = folder / "model.bagmix", folder / "corpus"
    save(SEED, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    targets = [None, *members]
    corpus.mkdir()
    for number, content in enumerate([path.read_bytes(), *members.values()]):
        (corpus / str(number)).write_bytes(bytes([number]) + content)

    def load_or_refuse(data):
        target = targets[data[0] % len(targets)] if data else None
        if target is None:
            path.write_bytes(data[1:])
        else:
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in (members | {target: data[1:]}).items():
                    archive.writestr(name, content)
        try:
            value = load(path)
        except ValueError as error:
            assert str(error).startswith(str(path)) and "\n" not in str(error)
            assert not isinstance(error.__cause__, MemoryError)
        else:
            if target not in (None, "model.json"):
                for matrix in value["sparse"]:
                    matrix.toarray()  # Follows every index.

    atheris.Setup([*sys.argv, str(corpus)], load_or_refuse)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
