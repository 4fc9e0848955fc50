"""Under `set_output` and the global setting, each row of a frame stands at its input's index."""

import pickle
from contextlib import nullcontext
from importlib.util import find_spec

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from sklearn.base import TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

import bagmix
from bagmix import KMeans, compat, recipe
from bagmix.workflows.recipes.table import METHODS

INDEX = pd.Index([5, 2, 7, 0, 3, 6, 1, 4], name="row")
LABELS = np.arange(8) % 2
SEED = {"random_state": 0}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:the SVM did worse")
every_setting = pytest.mark.parametrize(
    ("library", "is_global"), [("pandas", False), ("pandas", True), ("polars", False), ("polars", True)]
)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("pictures")
    paths = [str(folder / f"{number}.png") for number in range(8)]
    for path in paths:
        Image.fromarray(rng.integers(0, 256, (72, 72, 3), np.uint8)).save(path)
    return {
        "paths": paths,
        "bags": [rng.normal(label, 1, (20 + number, 3)) for number, label in enumerate(LABELS)],
        "texts": [" ".join(rng.choice(["oak", "elm", "ash", "cod", "eel", "ray"], 30)) for _ in LABELS],
        "counts": rng.poisson(3, (8, 6)),
    }


def as_table(items, library):
    if isinstance(items, np.ndarray):
        names = [f"word{column}" for column in range(items.shape[1])]
        return pd.DataFrame(items, INDEX, names) if library == "pandas" else pl.DataFrame(items, names, orient="row")
    if library == "pandas":
        return pd.Series(items, INDEX)
    return pl.Series(items, dtype=pl.String if isinstance(items[0], str) else pl.Object)


def assert_same_rows(output, expected, library):
    if isinstance(expected, list):
        assert_array_equal(output[0].descriptors, expected[0].descriptors)
    elif sparse.issparse(expected):
        assert_allclose(output.toarray(), expected.toarray())
    else:
        assert isinstance(output, pd.DataFrame if library == "pandas" else pl.DataFrame)
        assert_allclose(output.to_numpy(), expected, rtol=1e-5, atol=1e-6)
        if library == "pandas":
            pd.testing.assert_index_equal(output.index, INDEX)


def asking_for_frames(model, library, is_global):
    if is_global:
        return sklearn.config_context(transform_output=library)
    model.set_output(transform=library)
    return nullcontext()


def assert_gives_frames(model, items, library, is_global):
    plain, framed, table = clone(model).fit(items, LABELS), clone(model), as_table(items, library)
    if hasattr(model, "transform"):
        expected = plain.transform(items)
        with asking_for_frames(framed, library, is_global):
            assert_same_rows(framed.fit_transform(table, LABELS), expected, library)
    else:
        expected = plain.predict(items)
        with asking_for_frames(framed, library, is_global):
            assert_array_equal(framed.fit(table, LABELS).predict(table), expected)
        if len(model) == 1:
            return
        plain, framed = plain[:-1], framed[:-1]
    expected = plain.transform(items)
    with asking_for_frames(framed, library, is_global):
        output = framed.transform(table)
    assert_same_rows(output, expected, library)
    if hasattr(output, "columns"):
        assert list(output.columns) == plain.get_feature_names_out().tolist()


def small_recipe(method, kind):
    options = {"topics": 2} if "topics" in METHODS[method].options else {}
    if kind in ("paths", "bags"):
        options["components"] = 3
    features = {"paths": "sift", "bags": "descriptors", "texts": "text", "counts": "counts"}[kind]
    return recipe(method, features=features, **options, **({"max_df": 1} if kind == "texts" else {}))


RECIPES = [
    (method, kind)
    for method in METHODS
    for kind in (("bags", "texts", "counts") if METHODS[method].takes_corpus else ("bags",))
] + [(method, "paths") for method in ("best", "fisher", "agmm-sp", "lda")]


@every_setting
@pytest.mark.parametrize(("method", "kind"), RECIPES)
def test_a_recipe_keeps_the_index(method, kind, inputs, library, is_global):
    assert_gives_frames(small_recipe(method, kind), inputs[kind], library, is_global)


@every_setting
@pytest.mark.parametrize("method", ["best", "vlad"])
def test_the_recipes_own_steps_keep_the_index(method, inputs, library, is_global):
    options = {"data": inputs["bags"]} if method == "best" else {"components": 2, "dimensions": 3}
    assert_gives_frames(recipe(method, features="descriptors", **options), inputs["bags"], library, is_global)


def words(*steps):
    return make_pipeline(*steps, bagmix.BagOfWords(KMeans(2), **SEED))


TRANSFORMERS = {
    "BagOfWords": ("bags", bagmix.BagOfWords(KMeans(3), **SEED)),
    "FisherVector": ("bags", bagmix.FisherVector(bagmix.GaussianMixture(2), **SEED)),
    "PredictiveHistogram": ("bags", bagmix.PredictiveHistogram(bagmix.AdaptedGMMClassifier(2), **SEED)),
    "Supervector": ("bags", bagmix.Supervector(bagmix.GaussianMixture(2), **SEED)),
    "VLAD": ("bags", bagmix.VLAD(KMeans(2), **SEED)),
    "DescriptorPCA": ("bags", words(bagmix.DescriptorPCA(2, **SEED))),
    "DescriptorFiles": ("bags", words(bagmix.DescriptorFiles())),
    "DenseSIFT": ("paths", words(bagmix.DenseSIFT())),
    "ColorDCT": ("paths", words(bagmix.ColorDCT())),
    "KeypointFeatures": ("paths", words(bagmix.KeypointFeatures())),
    "ViewUnion": ("paths", bagmix.ViewUnion([("shape", words(bagmix.DenseSIFT()))], "auto")),
    "KMeans": ("counts", KMeans(2, **SEED)),
    "LDA": ("counts", bagmix.LDA(2, **SEED)),
    "TopicHistogram": ("counts", make_pipeline(bagmix.TopicHistogram(bagmix.LDA(2), **SEED), bagmix.LDA(2, **SEED))),
    "TextVectorizer": ("texts", make_pipeline(bagmix.TextVectorizer(), bagmix.LDA(2, **SEED))),
    "compat.KMeans": ("counts", compat.KMeans(2, **SEED)),
    "compat.LatentDirichletAllocation": ("counts", compat.LatentDirichletAllocation(2, **SEED)),
}


def test_every_public_transformer_is_tried():
    public = {name: getattr(bagmix, name) for name in bagmix.__all__}
    public |= {f"compat.{name}": getattr(compat, name) for name in compat.__all__}
    transformers = {name for name, cls in public.items() if isinstance(cls, type) and issubclass(cls, TransformerMixin)}
    assert transformers - TRANSFORMERS.keys() == {"DeepPatches"}  # which is tried with the networks


@every_setting
@pytest.mark.parametrize("name", TRANSFORMERS)
def test_a_transformer_keeps_the_index(name, inputs, library, is_global, skip_unless):
    skip_unless(name != "KeypointFeatures" or find_spec("cv2"), "the extra opencv is not installed")
    kind, transformer = TRANSFORMERS[name]
    assert_gives_frames(transformer, inputs[kind], library, is_global)


@every_setting
def test_vectors_stand_beside_their_own_rows_columns(inputs, library, is_global):
    steps = {
        "bags": TRANSFORMERS["VLAD"][1],
        "small": recipe("best", features="descriptors", data=inputs["bags"])[:-1],
        "paths": TRANSFORMERS["ViewUnion"][1],
        "texts": small_recipe("lda", "texts"),
    }
    columns = {**{name: inputs.get(name, inputs["bags"]) for name in steps}, "age": list("abcdefgh")}
    expected = np.hstack([clone(step).fit_transform(columns[name], LABELS) for name, step in steps.items()])
    columns = {name: as_table(items, library) for name, items in columns.items()}
    table = pd.DataFrame(columns) if library == "pandas" else pl.DataFrame(columns)
    joiner = ColumnTransformer([(name, clone(step), name) for name, step in steps.items()], remainder="passthrough")
    with asking_for_frames(joiner, library, is_global):
        for output in (joiner.fit_transform(table, LABELS), joiner.transform(table)):
            assert list(output["remainder__age"]) == list("abcdefgh")
            assert list(output.columns) == joiner.get_feature_names_out().tolist()
            assert_same_rows(output[list(output.columns)[:-1]], expected, library)


def test_bags_that_were_moved_lose_their_index(inputs):
    encoder = clone(TRANSFORMERS["VLAD"][1]).set_output(transform="pandas").fit(inputs["bags"])
    bags = bagmix.DescriptorFiles().transform(as_table(inputs["bags"], "pandas"))
    assert encoder.transform(pickle.loads(pickle.dumps(bags))).index.equals(INDEX)
    bags.reverse()
    assert encoder.transform(bags).index.tolist() == list(range(8))


def test_a_saved_text_model_keeps_the_index(inputs, tmp_path):
    model = small_recipe("lda", "texts").fit(inputs["texts"])
    bagmix.save(model, tmp_path / "model")
    loaded = bagmix.load(tmp_path / "model").set_output(transform="pandas")
    assert_same_rows(loaded.transform(as_table(inputs["texts"], "pandas")), model.transform(inputs["texts"]), "pandas")
