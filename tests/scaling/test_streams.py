import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import bagmix
from bagmix import LDA, Bag, DescriptorPCA, GaussianMixture, KMeans

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROW_MODELS = {
    "mixture": (lambda: GaussianMixture(4, max_iter=3, random_state=0), ("weights_", "means_", "variances_")),
    "k-means": (lambda: KMeans(4, max_iter=3, random_state=0), ("cluster_centers_", "inertia_")),
    "pca": (lambda: DescriptorPCA(3, max_rows=None, random_state=0), ("mean_", "components_")),
}
MODELS = ROW_MODELS | {"lda": (lambda: LDA(3, max_iter=4, random_state=0), ("components_", "objectives_"))}


class Reread:
    """Fills one buffer again and again, as a reader of files may."""

    def __init__(self, matrix, size):
        self.matrix, self.buffer = matrix, np.empty((size, matrix.shape[1]), matrix.dtype)

    def __iter__(self):
        for first in range(0, len(self.matrix), len(self.buffer)):
            block = self.matrix[first : first + len(self.buffer)]
            self.buffer[: len(block)] = block
            yield self.buffer[: len(block)]


class Changing:
    def __init__(self, first, later):
        self.readings = [first, first, first, later]

    def __iter__(self):
        return iter(self.readings.pop(0) if len(self.readings) > 1 else self.readings[0])


def uneven(matrix):
    return np.split(matrix, [0, 1, 1, 8, len(matrix) // 2])


@pytest.fixture
def source(tmp_path):
    def make(kind, matrix):
        if kind == "map":
            np.save(tmp_path / "rows.npy", matrix)
            return np.load(tmp_path / "rows.npy", mmap_mode="r")
        if kind == "hdf5":
            h5py = pytest.importorskip("h5py")
            with h5py.File(tmp_path / "rows.h5", "w") as file:
                file["rows"] = matrix
            return h5py.File(tmp_path / "rows.h5")["rows"]
        if kind == "reread":
            return Reread(matrix, len(matrix) // 9 + 1)
        return [Bag(block) if kind == "bags" else block for block in uneven(matrix)]

    return make


@pytest.mark.parametrize("kind", ["map", "blocks", "bags", "reread", "hdf5"])
@pytest.mark.parametrize("name", MODELS)
def test_every_source_gives_the_fit_in_memory(name, kind, source, rows, documents):
    make, attributes = MODELS[name]
    matrix = documents[0] if name == "lda" else rows
    fitted, expected = make().fit(source(kind, matrix)), make().fit(matrix)
    for attribute in attributes:
        assert_allclose(getattr(fitted, attribute), getattr(expected, attribute), rtol=1e-5, atol=1e-6)


def test_lda_takes_sparse_blocks(documents):
    counts, make = documents[0], MODELS["lda"][0]
    blocks = [sparse.csr_array(block) for block in uneven(counts)]
    assert_allclose(make().fit(blocks).transform(blocks), make().fit(counts).transform(counts), atol=1e-4)


@pytest.mark.parametrize("kind", ["map", "reread", "hdf5"])
@pytest.mark.parametrize("name", MODELS)
def test_the_input_is_not_copied_whole(name, kind, source, monkeypatch):
    monkeypatch.setattr("bagmix.data.blocks.BATCH_VALUES", 2**15)
    monkeypatch.setattr("bagmix.data.streams.BLOCK_VALUES", 2**15)
    monkeypatch.setattr("bagmix.mixture.start.sample.SAMPLE_BYTES", 2**17)
    monkeypatch.setattr("bagmix.features.pca._PROBED_ROWS", 1024)
    rng = np.random.default_rng(0)
    matrix = rng.poisson(0.02, (1000, 1000)) if name == "lda" else rng.normal(size=(32_000, 32))
    given, model = source(kind, matrix), MODELS[name][0]()
    tracemalloc.start()
    try:
        model.fit(given)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * matrix.size  # less than even a float32 copy


@pytest.mark.parametrize("name", MODELS)
def test_a_generator_is_refused_with_the_remedy(name, documents):
    with pytest.raises(ValueError, match=r"only once.*Pass a list of blocks"):
        MODELS[name][0]().fit(block for block in uneven(documents[0]))


@pytest.mark.parametrize("later", [1, 3])
@pytest.mark.parametrize("name", MODELS)
def test_a_stream_that_changes_is_refused(name, later, documents):
    with pytest.raises(ValueError, match=r"held 120 \w+ when first read"):
        MODELS[name][0]().fit(Changing([documents[0]] * 2, [documents[0]] * later))


@pytest.mark.parametrize("name", MODELS)
def test_nan_names_its_block_and_row(name, documents):
    blocks = np.split(documents[0].copy(), 3)
    blocks[2][7, 1] = np.nan
    with pytest.raises(ValueError, match="document 47" if name == "lda" else "bag 2: row 7 holds NaN"):
        MODELS[name][0]().fit(blocks)


def test_saved_statistics_add_up_under_their_own_model_only(rows, tmp_path):
    mixture = GaussianMixture(4, random_state=0).fit(rows)
    bagmix.save(mixture, tmp_path / "model")
    bagmix.save(bagmix.load(tmp_path / "model").statistics(rows[:1000]), tmp_path / "part")
    part = bagmix.load(tmp_path / "part")
    total, whole = sum([part, mixture.statistics(rows[1000:])]), mixture.statistics(rows)
    for name in ("counts", "sums", "squares", "log_likelihood"):
        assert_allclose(getattr(total, name), getattr(whole, name), rtol=1e-5)
    assert_allclose(mixture.adapt(total).means_, mixture.adapt(rows).means_, atol=1e-5)
    with pytest.raises(ValueError, match="different models"):
        part + mixture.adapt(rows[:100]).statistics(rows)
