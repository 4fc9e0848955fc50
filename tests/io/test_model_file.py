import io
import json
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import bagmix
from bagmix.io.models import file as model_file
from bagmix.io.models.file import load, save


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.bagmix"


def round_trip(value, path):
    save(value, path)
    return load(path)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def craft(path, tree, *members, compression=zipfile.ZIP_STORED, text=None, **fields):
    manifest = {"format": "bagmix-model", "format_version": 1, "model": tree} | fields
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("model.json", text or json.dumps(manifest))
        for number, member in enumerate(members):
            archive.writestr(f"{number}.npy", member if isinstance(member, bytes) else npy(member))
    return path


def estimator(name, **sections):
    return {"estimator": {"class": name, "parameters": {}, "fitted": {}, "extra": {}} | sections}


def assert_refused(path, cause):
    with pytest.raises(ValueError) as caught:
        load(path)
    name, _, said = str(caught.value).partition(": ")
    assert name == str(path) and cause in said and "\n" not in said


def test_plain_values(path):
    value = [None, True, 2**70, -0.0, np.inf, np.nan, "猫\udcff", Path("a/b"), (1, [2]), {3}, {"ref": 0}]
    value += [{1: 2, None: 3, (1, 2): 4, np.str_("a"): np.str_("")}, np.float32(0.1), np.float64(2), np.True_]
    value += [np.dtype("f4"), np.dtype(object), np.int64, float]
    assert repr(round_trip(value, path)) == repr(value)


def test_arrays(path):
    grid = np.arange(12.0).reshape(3, 4)
    arrays = [grid, grid.T, grid[::2, ::-1], np.array(1), np.zeros((0, 3), "f4"), np.array(["a", "猫"])]
    arrays += [np.array([["a", 1], [None, 2.5]], object), np.array(["a", "bc"], "T"), grid.astype(">i2")]
    for before, after in zip(arrays, round_trip(arrays, path), strict=True):
        assert_array_equal(after, before, strict=True)
        assert after.flags.writeable


@pytest.mark.parametrize("cls", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.lil_array])
@pytest.mark.parametrize("dense", [np.eye(3, 5, 1), np.zeros((2, 4))])
def test_sparse(path, cls, dense):
    loaded = round_trip(cls(dense), path)
    assert type(loaded) is (sparse.csr_array if cls is sparse.lil_array else cls)
    assert_array_equal(loaded.toarray(), dense)


def test_random_state_goes_on(path):
    random = np.random.RandomState(1)
    random.normal()
    assert_array_equal(round_trip(random, path).normal(size=5), random.normal(size=5))


def test_sharing_and_unsaved_attributes(path):
    inner = bagmix.KMeans(1, init=np.ones((1, 2))).fit(np.eye(2))
    first, second, array, sift = round_trip([bagmix.VLAD(inner), inner, inner.init, bagmix.DenseSIFT(cache="a")], path)
    assert first.codebook is second and second.init is array and second.labels_ is None and sift.cache is None


@pytest.mark.parametrize("tree", [{"object": ["KMeans", {"tol": 1}]}, estimator("KMeans", parameters={"tol": 1})])
def test_later_parameters_take_their_defaults(path, tree):
    assert load(craft(path, tree)).get_params() == bagmix.KMeans(tol=1).get_params()


@pytest.mark.parametrize("classifier", [LinearSVC(random_state=0), LogisticRegression()])
def test_pipeline_predicts_the_same_and_has_the_same_bytes(path, classifier):
    texts, labels = ["red sky", "blue sea", "red sun", "deep sea"], ["up", "down", "up", "down"]
    counts = FrozenEstimator(CountVectorizer(max_features=4).fit(texts))
    words = make_union(TfidfVectorizer(stop_words=["the"]), counts)
    model = make_pipeline(words, Normalizer(), StandardScaler(with_mean=False), classifier).fit(texts, labels)
    save(model, path)
    written, loaded = path.read_bytes(), load(path)
    assert_array_equal(loaded.decision_function(texts), model.decision_function(texts))
    assert loaded.predict(texts).tolist() == labels
    save(loaded, path)
    assert path.read_bytes() == written


def test_arrays_are_streamed(path):
    array = np.ones(8 << 20)
    tracemalloc.start()
    try:
        save(array, path)
        saving = tracemalloc.get_traced_memory()[1]
        load(path)
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.6 * array.nbytes and loading < 1.1 * array.nbytes


def test_refused_save_leaves_the_older_file(path, monkeypatch):
    save(1, path)
    monkeypatch.setattr(model_file, "MAX_ARRAYS", 1)
    loop = bagmix.KMeans()
    loop.note = loop
    for value, cause in [
        (make_pipeline(OneHotEncoder()), "OneHotEncoder"),
        (CountVectorizer(tokenizer=len), "function len"),
        (type("KMeans", (), {})(), "class .*KMeans"),
        (np.ma.masked_array([1]), "MaskedArray"),
        (np.zeros(1, "i4,i4"), "dtype"),
        (loop, "hold themselves"),
        ([np.ones(1), np.ones(1)], "over the limit"),
    ]:
        with pytest.raises(ValueError, match=f"m.bagmix: .*{cause}"):
            save(value, path)
    assert load(path) == 1 and list(path.parent.iterdir()) == [path]


CSR = {"sparse": ["csr_array", [2, 2], [0, 1, 2]]}
HUGE = npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")


@pytest.mark.parametrize(
    ("tree", "members", "options", "cause"),
    [
        (1, [], {"format": "other"}, "not a bagmix model"),
        (1, [], {"format_version": 99}, "newer format 99"),
        (1, [], {"compression": zipfile.ZIP_DEFLATED}, "compressed"),
        (1, [], {"text": "[" * 100_000}, "nested"),
        (json.loads("[" * 70 + "]" * 70), [], {}, "nested"),
        ({"object": ["os.system", {}]}, [], {}, "unknown class 'os.system'"),
        ({"object": ["load", {}]}, [], {}, "unknown class"),
        ({"object": ["KMeans", {"get_params": 1}]}, [], {}, "shadow"),
        ({"object": ["Pipeline", {"steps": [], "predict": 1}]}, [], {}, "shadow"),
        ({"object": ["KMeans", {"__class__": 1}]}, [], {}, "shadow"),
        ({"object": ["FrozenEstimator", {}]}, [], {}, "parameter estimator is missing"),
        ({"object": ["KMeans", {}]}, [], {"format_version": 2}, "malformed entry 'object'"),
        (estimator("KMeans", parameters={"later": 1}), [], {}, "'later' is unknown"),
        (estimator("KMeans", fitted={"later": 1}), [], {}, "'later' is unknown"),
        (estimator("KMeans", fitted={"n_features_in": 1}), [], {}, "cluster_centers (cluster_centers_) is missing"),
        (estimator("KMeans", extra={"cluster_centers_": 1}), [], {}, "shadow"),
        (estimator("KMeans", extra={"_fields": 1}), [], {}, "shadow"),
        (estimator("Normalizer", fitted={"fit": 1}), [], {}, "not a fitted attribute"),
        ({"ref": 0}, [], {}, "malformed"),
        ({"scalar": ["|O8", "00" * 8]}, [], {}, "dtype"),
        ({"array": 0}, [HUGE], {}, "claims an array of 8,000,000,000,000 bytes"),
        ({"array": 0}, [np.array([None])], {}, "dtype"),
        ([{"array": 0}, {"array": 0}], [[1]], {}, "used twice"),
        ({"random": [0, 9999, 0, 0.0]}, [np.ones(624, "u4")], {}, "random state"),
        (CSR, [[1.0], [2], [0, 1, 1]], {}, "indices"),
        (CSR, [[1.0], [-1], [0, 1, 1]], {}, "indices"),
        (CSR, [[], np.zeros(0, int), [0, 99, 0]], {}, "indices"),
        ({"sparse": ["coo_array", [2, 2], [0, 1, 2]]}, [[1.0], [0], [5]], {}, "indices"),
    ],
)
def test_crafted_files(path, tree, members, options, cause):
    assert_refused(craft(path, tree, *members, **options), cause)


def test_damaged_files(path):
    save(np.full(1000, 7, np.uint8), path)
    whole = path.read_bytes()
    size_field = whole.rindex(b"PK\1\2") + 24
    for content, cause in [
        (b"", "not a bagmix model"),
        (b"\x80\x04K\x01.", "not a bagmix model"),
        (whole[:-30], "truncated"),
        (whole.replace(b"\7" * 1000, b"\7" * 999 + b"\6"), "CRC"),
        (
            whole[:size_field] + struct.pack("<I", 1 << 31) + whole[size_field + 4 :],
            "more than the file holds",
        ),
    ]:
        path.write_bytes(content)
        assert_refused(path, cause)


def test_a_bag_is_saved(path):
    bag = round_trip(bagmix.Bag(np.eye(2), [[0, 1], [2, 3]], (4, 5)), path)
    assert (bag.descriptors.tolist(), bag.xy.tolist(), bag.image_size) == ([[1, 0], [0, 1]], [[0, 1], [2, 3]], (4, 5))


def test_a_model_that_could_not_be_loaded_is_not_saved(path):
    mixture = bagmix.GaussianMixture.from_parameters([1], [[0]], [[1]])
    mixture.means_ = np.zeros((2, 1))
    with pytest.raises(ValueError, match="in GaussianMixture, the field means"):
        save(mixture, path)


@pytest.mark.parametrize("bits", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_a_generator_goes_on_where_it_was(bits, tmp_path):
    rng = np.random.Generator(getattr(np.random, bits)(0))
    model = bagmix.GaussianMixture(2, random_state=rng).fit(rng.normal(size=(50, 2)))
    bagmix.save(model, tmp_path / "model")
    assert bagmix.load(tmp_path / "model").random_state.random(5).tolist() == rng.random(5).tolist()
