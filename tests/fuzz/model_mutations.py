"""Fuzz the loader of both model formats by editing the tree: python tests/fuzz/model_mutations.py [SECONDS] [SEED]

A case is one stored model with one to three edits. It must be refused with a ValueError, or else load as a model
whose methods each give a result or a ValueError. Case N is the same on every run, so a failure can be repeated.
"""

import copy
import faulthandler
import io
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import NMF
from sklearn.pipeline import make_pipeline, make_union

import bagmix
from bagmix.io.models import sklearn_steps

FILES = Path(__file__).parents[1] / "io" / "format_versions"
METHODS = ("predict", "predict_proba", "decision_function", "transform", "score_samples")
# These two would take an edited string for a network or a file to open.
OWN_CLASSES = [name for name in bagmix.__all__ if name not in ("DeepPatches", "DescriptorFiles")]
VALUES = [None, True, False, 0, 1, -1, 2, 3, 7, 2**31, 2**70, 0.0, 0.5, -2.5, 1e300, "", "x", "precomputed", "soft"]
VALUES += [[], [1], [[1.0]], ["x", None], {"float": "nan"}, {"float": "inf"}, {"tuple": [1, 2]}, {"dict": []}]
VALUES += [{"dict": [["x", 1]]}, {"set": [1]}, {"path": "x"}, {"type": "float"}, {"function": "numpy.sqrt"}]
VALUES += [{"dtype": "<U1"}, {"scalar": ["<i8", "ff" * 8]}, {"items": ["O", [2], [None, "x"]]}]
ARRAY_EDITS = [
    *(
        lambda a, dtype=dtype: a.astype(dtype)
        for dtype in ("f2", "f4", "f8", ">f8", "i1", "i4", "i8", "u8", "?", "c8", "U3")
    ),
    *(lambda a, value=value: np.full_like(a, value) for value in (0, -1, 100)),
    *(
        lambda a, value=value: np.where(np.arange(a.size).reshape(a.shape), a, value)
        for value in (np.nan, np.inf, 2**31 - 1)
    ),
    lambda a: a[:-1],
    lambda a: a[:0],
    lambda a: a[:1],
    lambda a: a[::-1],
    lambda a: a[0],
    lambda a: a[..., :-1],
    lambda a: a[None],
    lambda a: a.T,
    lambda a: a.ravel(),
    lambda a: np.concatenate([a, a]),
    lambda a: np.concatenate([a, a], axis=-1),
    lambda a: a * 10**6,
    np.asfortranarray,
]


def tree_of(path):
    """A file's version and tree. Arrays stand in place of their numbers, and shared values in place of references."""
    shared = []
    with zipfile.ZipFile(path) as archive:

        def member(number):
            return np.load(io.BytesIO(archive.read(f"{number}.npy")))

        def resolved(node):
            match node:
                case {"ref": int(number)}:
                    return shared[number]
                case {"array": int(number)}:
                    node["array"] = member(number)
                case {"sparse": [_, _, members]}:
                    members[:] = map(member, members)
                case {"random": list(state)}:
                    state[0] = member(state[0])
                case {"object": [str(), dict()]} | {"estimator": {"class": str()}} | {"items": list()}:
                    pass
                case _:
                    return node
            shared.append(node)
            return node

        manifest = json.loads(archive.read("model.json"), object_hook=resolved)
    return manifest["format_version"], manifest["model"]


def write(path, version, tree):
    with zipfile.ZipFile(path, "w") as archive:

        def number_of(array):
            number = len(archive.namelist())
            with archive.open(f"{number}.npy", "w") as member:
                np.save(member, array)
            return number

        manifest = {"format": "bagmix-model", "format_version": version, "model": tree}
        archive.writestr("model.json", json.dumps(manifest, default=number_of))


def unshared(node):
    if isinstance(node, dict):
        return {key: unshared(value) for key, value in node.items()}
    return [unshared(value) for value in node] if isinstance(node, list) else node


def places(node):
    """Every (container, key) under a node."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def edit(tree, rng):
    """Makes one edit in place, and says what it was."""
    everywhere = list(places(tree))
    if not everywhere:
        return "nothing"
    # An edit of the syntax around a value is nearly always refused, so most go to the attributes and the arrays.
    attributes = [
        (each, key) for each, key in everywhere if isinstance(key, str) and len(each) > 1 and "class" not in each
    ]
    arrays = [(each, key) for each, key in everywhere if isinstance(each[key], np.ndarray)]
    parent, key = rng.choice(rng.choice([everywhere, attributes, attributes, arrays]) or everywhere)
    other, other_key = rng.choice(attributes or everywhere)
    old, kind = parent[key], rng.random()
    if isinstance(old, np.ndarray) and kind < 0.95:
        try:
            parent[key] = np.asarray(rng.choice(ARRAY_EDITS)(old))
        except (ValueError, TypeError, IndexError, OverflowError):
            return "nothing"
    elif isinstance(old, str) and (old in OWN_CLASSES or old in sklearn_steps.STEPS):
        parent[key] = rng.choice([*OWN_CLASSES, *sklearn_steps.STEPS])
    elif kind < 0.1:
        del parent[key]
        return f"deleted {key}"
    elif kind < 0.2:  # a key from elsewhere, or an entry repeated
        if isinstance(parent, list):
            parent.append(unshared(old))
        else:
            parent[str(other_key)] = unshared(other[other_key])
        return f"added {other_key} beside {key}"
    elif kind < 0.35:
        parent[key] = unshared(other[other_key])
    elif kind < 0.55 and isinstance(old, int | float):
        parent[key] = not old if isinstance(old, bool) else rng.choice([old + 1, old - 1, -old, 2 * old, float(old)])
    else:
        parent[key] = copy.deepcopy(rng.choice(VALUES))
    return f"{key}: {old!r:.60} -> {parent[key]!r:.60}"


def fitted_steps():
    """One of each of scikit-learn's steps, and the forms of an SVM, as (model, input)."""
    rows, labels = np.random.default_rng(0).random((30, 6)), np.arange(30) % 3
    texts = ["red sky", "blue sea", "red sun"] * 10

    def step(name, *arguments, **options):
        return sklearn_steps.class_named(name)(*arguments, **options)

    wrappers = ("Pipeline", "FeatureUnion", "FrozenEstimator", "OneVsRestClassifier", "LabelBinarizer")
    plain = [
        (step(name), texts if name.endswith(("Vectorizer", "Counter")) else rows)
        for name in sklearn_steps.STEPS
        if name not in wrappers
    ]
    union = make_union(step("PCA", 2, whiten=True), step("FunctionTransformer", np.sqrt))
    others = [
        (step("SVC", probability=True, random_state=0), rows),
        (step("SVC", kernel="poly", probability=True, random_state=0), sparse.csr_array(rows)),
        (step("SVC", kernel="precomputed"), rows @ rows.T),
        (step("KNeighborsClassifier", metric="cosine", weights="distance"), sparse.csr_array(rows)),
        (make_pipeline(union, step("OneVsRestClassifier", step("LinearSVC"))), rows),
    ]
    with warnings.catch_warnings(action="ignore"):
        return [(clone(model).fit(X, labels % n_classes), X) for model, X in plain + others for n_classes in (2, 3)]


def seeds(folder):
    """(name, version, tree, input) for each stored model of both formats, and each of scikit-learn's steps."""
    for version in (1, 2):
        images = list(bagmix.load(FILES / f"{version}.bagmix")["images"])[:2]
        methods = dict(tree_of(FILES / f"{version}.bagmix")[1]["dict"])["methods"]
        for name, pair in methods["dict"]:
            yield name, version, (pair["tuple"] if isinstance(pair, dict) else pair)[0], images
        inputs = bagmix.load(FILES / f"{version}-parts.bagmix")["inputs"]
        for name, case in dict(tree_of(FILES / f"{version}-parts.bagmix")[1]["dict"])["cases"]["dict"]:
            case = dict(case["dict"])
            yield name, version, case["model"], inputs[case["input"]][:4]
    for model, X in fitted_steps():
        bagmix.save(model, folder / "seed")
        yield type(model).__name__, *tree_of(folder / "seed"), X[:4]


def outcome(path, X):
    """Raises whatever the loader or the model should not have."""
    try:
        model = bagmix.load(path)
    except ValueError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
        return "refused"
    if isinstance(model, NMF) and hasattr(model, "components_") and isinstance(X, np.ndarray):
        X = X.astype(model.components_.dtype)  # saved or not, it takes only the type that it was fitted to
    try:
        for method in METHODS if isinstance(model, BaseEstimator) else ():
            if hasattr(model, method):
                getattr(model, method)(copy.deepcopy(X))
    except ValueError:
        return "refused its input"
    return "worked"


def run_case(number, models, path):
    rng = random.Random(number)
    name, version, tree, X = rng.choice(models)
    with warnings.catch_warnings(action="ignore"):
        tree = unshared(tree)
        edits = [edit(tree, rng) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
        write(path, version, tree)
        try:
            return outcome(path, X)
        except Exception as error:
            error.add_note(f"case {number}: {name}, format {version}, {edits}")
            raise


def main(seconds=600, number=0):
    outcomes, seen = Counter(), set()
    with tempfile.TemporaryDirectory() as name, bagmix.config_context(threads=1):
        models, end = list(seeds(Path(name))), time.monotonic() + seconds
        faulthandler.enable()
        while time.monotonic() < end:
            faulthandler.dump_traceback_later(60, exit=True)  # a hang is a failure too
            try:
                outcomes[run_case(number, models, Path(name, "case"))] += 1
            except Exception as error:
                outcomes["FAILED"] += 1
                if (where := traceback.extract_tb(error.__traceback__)[-1][:2]) not in seen:
                    seen.add(where)
                    print(*error.__notes__, f"    {error!r:.150} at {where[0]}:{where[1]}", sep="\n", flush=True)
            number += 1
    print(f"{outcomes.total():,} cases: {dict(outcomes)}")
    return bool(seen)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
