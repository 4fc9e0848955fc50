"""The benchmarks' inputs, made from the data sets in BAGMIX_DATA and cached in BAGMIX_BENCH_CACHE, or build/bench.

All are real but the blobs, and the pathology-shaped rows, which have that field's width and are made from SIFT.
BAGMIX_BENCH_SMOKE=1 makes everything tiny.
"""

import os
import tarfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, wraps
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, load_sample_image, load_wine, make_blobs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator

import bagmix
from bagmix.benchmark.generated import correlated_blobs
from bagmix.features.images import read_image
from bagmix.io.corpora.files import read_corpus
from bench.absence import Unavailable

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("BAGMIX_DATA", ROOT.parent / "shared" / "data"))
SMOKE = os.environ.get("BAGMIX_BENCH_SMOKE") == "1"
CACHE = Path(os.environ.get("BAGMIX_BENCH_CACHE", ROOT / "build" / "bench")) / ("smoke" if SMOKE else "")


def sized(real: int, smoke: int) -> int:
    return smoke if SMOKE else real


VARIANCE_FLOOR = 1e-3
N_FITTED = sized(200_000, 2_000)
COMPONENTS = {"sift": sized(1024, 64), "speech": sized(512, 48), "pathology": sized(16, 4)}
FISHER_COMPONENTS = COMPONENTS | {"sift": sized(256, 8)}
TOPICS_AND_ALPHA = {"scenes": (sized(30, 3), 1.0), "ap": (sized(50, 3), 0.1)}
_ROWS_AN_IMAGE = 160


def labelled_files(folder: Path) -> tuple[list[Path], list[str]]:
    files = sorted(folder.glob("*/*.jp*g"))
    return files, [file.parent.name for file in files]


def data_set(name: str) -> Path:
    if not (DATA / name).exists():
        raise Unavailable(f"{DATA} has no {name}; set BAGMIX_DATA to the folder that docs/installing.md describes")
    return DATA / name


def _cached(make: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Another process makes the array, or that work would count in the peak memory of the first benchmark to ask."""

    @wraps(make)
    def load(*arguments: object) -> np.ndarray:
        path = CACHE / ("-".join(map(str, [make.__name__.strip("_"), *arguments])) + ".npy")
        if not path.exists():
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(_make_and_save, load, arguments, path).result()
        return np.load(path, mmap_mode="r")

    return load


def _make_and_save(load: Callable[..., np.ndarray], arguments: tuple, path: Path) -> None:
    values = load.__wrapped__(*arguments)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.npy")
    np.save(unfinished, values)
    unfinished.replace(path)


def scenes(split: str, per_class: int | None = None) -> tuple[list[Path], np.ndarray]:
    """The first images of each class of scene15, and their labels."""
    paths, names = labelled_files(data_set("scene15") / split)
    labels = np.array(names)
    chosen = np.concatenate(
        [np.flatnonzero(labels == name)[: per_class or sized(len(paths), 1)] for name in np.unique(labels)]
    )
    return [paths[index] for index in chosen], labels[chosen]


def grey_images() -> list[np.ndarray]:
    return [read_image(path, colour=False, max_side=None) for path in scenes("train", sized(4, 1))[0]]


@_cached
def _rows(shape: str) -> np.ndarray:
    if shape == "speech":
        return _speech_frames()
    rng = np.random.default_rng(0)
    paths = scenes("train")[0]
    neighbours = np.arange(8 if shape == "pathology" else 1)
    sample = []
    for bag in bagmix.DenseSIFT(root=shape != "sift").transform([paths[i] for i in rng.permutation(len(paths))]):
        descriptors = bag.descriptors
        starts = rng.choice(len(descriptors) - neighbours[-1], _ROWS_AN_IMAGE, replace=False)
        sample.append(descriptors[starts[:, None] + neighbours].reshape(_ROWS_AN_IMAGE, -1))
    return np.concatenate(sample)


def _speech_frames() -> np.ndarray:
    """MFCCs with their first and second differences, standardised within each utterance."""
    stored, utterances = np.load(data_set("librispeech-mfcc.npz")), []
    for frames in np.split(stored["frames"].astype(np.float32), np.flatnonzero(np.diff(stored["speaker"])) + 1):
        deltas = np.gradient(frames, axis=0)
        joined = np.hstack([frames, deltas, np.gradient(deltas, axis=0)])
        utterances.append((joined - joined.mean(axis=0)) / joined.std(axis=0))
    return np.concatenate(utterances)[: N_FITTED + N_FITTED // 5]


def rows(shape: str, count: int = N_FITTED) -> np.ndarray:
    """Rows to fit.

    "sift" is plain SIFT, 160 rows from each training image, with the images shuffled. "pathology" is eight neighbouring
    RootSIFT descriptors end to end. "speech" is LibriSpeech frames of 60 columns.
    """
    return np.array(_rows(shape)[: min(count, N_FITTED)])


def held_out_rows(shape: str) -> np.ndarray:
    """40,000 rows of other images or speakers."""
    return np.array(_rows(shape)[N_FITTED:])


def speech_with_deltas(n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The first columns of 100,000 speech frames, and of 10,000 frames of other speakers."""
    return rows("speech", 100_000)[:, :n_columns].copy(), held_out_rows("speech")[::4, :n_columns].copy()


def pixels(n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The first colour channels of a photograph's 273,280 pixels, in random order: 250,000 to fit, and the rest."""
    values = load_sample_image("china.jpg").reshape(-1, 3)[:, :n_columns]
    rng = np.random.default_rng(0)
    # Noise of one grey level undoes the rounding, or a component could win by shrinking onto one value.
    values = ((rng.permutation(values) + rng.random(values.shape)) / 256).astype(np.float32)
    return values[: sized(250_000, 1000)], values[250_000:]


@_cached
def _picture_rows(kind: str) -> np.ndarray:
    rng = np.random.default_rng(0)
    paths = (
        scenes("train")[0] if kind == "patches" else labelled_files(data_set("corel50") / "test")[0][: sized(500, 15)]
    )
    parts = []
    for number in rng.permutation(len(paths)):
        picture = np.asarray(Image.open(paths[number]).convert("L" if kind == "patches" else "RGB"))
        if kind == "patches":
            windows = sliding_window_view(picture, (8, 8))
            parts.append(windows[tuple(rng.integers(windows.shape[:2], size=(_ROWS_AN_IMAGE, 2)).T)].reshape(-1, 64))
        else:
            parts.append(rng.choice(picture.reshape(-1, 3), 2400))
    values = np.concatenate(parts)
    return ((values + rng.random(values.shape)) / 256).astype(np.float32)  # with noise, as in `pixels`


def correlated(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Float32 rows to fit full covariances to, and a fifth as many held out, from other pictures or speakers.

    "patches" are 8 x 8 grey patches of scene15, "colours" are pixels of corel50, "speech" is the first 32 columns of
    the speech rows, and "loudness" is the first alone. "blobs" and "few blobs" are 32 and 8 made-up Gaussians.
    """
    makers = {
        "patches": lambda: _picture_rows("patches"),
        "colours": lambda: _picture_rows("colours"),
        "speech": lambda: _rows("speech")[::4, :32],
        "loudness": lambda: _rows("speech")[::4, :1],
        "blobs": lambda: correlated_blobs(sized(60_000, 600), 32, 32),
        "few blobs": lambda: correlated_blobs(2400, 10, 8),
    }
    values = np.array(makers[name](), order="C")
    return values[: 5 * len(values) // 6], values[5 * len(values) // 6 :]


def small_table(name: str) -> tuple[np.ndarray, int]:
    """The rows of "iris", "wine", "digits" or "blobs", and their number of classes."""
    if name == "blobs":
        return make_blobs(1000, 2, centers=5, random_state=0)[0], 5
    table = {"iris": load_iris, "wine": load_wine, "digits": load_digits}[name]()
    return table.data, len(table.target_names)


def histograms() -> tuple[np.ndarray, np.ndarray]:
    """Dense counts of visual words: seven draws of 300 words from each training scene's histogram, and their labels."""
    scene_counts, rng = counts("scenes")[0].toarray(), np.random.default_rng(0)
    shares = scene_counts / scene_counts.sum(axis=1, keepdims=True)
    return np.vstack([rng.multinomial(300, shares) for _ in range(7)]), np.tile(scenes("train")[1], 7)


def job_on_bags(method: str, n_classes: int, bags_each: int, rows_each: int) -> Callable[[], np.ndarray]:
    """It fits bags of speech frames, to which each class adds an offset of its own, and labels a fifteenth of them."""
    rng, frames, labels = np.random.default_rng(0), rows("speech"), np.arange(n_classes * bags_each) % n_classes
    offsets = 0.3 * rng.standard_normal((n_classes, frames.shape[1]), np.float32)
    made = [frames[rng.integers(len(frames), size=rows_each)] + offsets[label] for label in labels]
    model = bagmix.recipe(method, features="descriptors", data=made)
    return lambda: model.fit(made, labels).predict(made[: len(made) // 15])


def bags(shape: str, count: int = 20) -> list[np.ndarray]:
    return np.split(rows(shape, count * sized(1000, 10)), count)


@_cached
def _parameters(shape: str, count: int) -> np.ndarray:
    model = bagmix.GaussianMixture(count, variance_floor=VARIANCE_FLOOR, random_state=0).fit(rows(shape, 100_000))
    return np.column_stack([model.weights_, model.means_, model.variances_])


def parameters(shape: str, count: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights, means and variances of a fitted mixture."""
    table = _parameters(shape, count or COMPONENTS[shape])
    means, variances = np.hsplit(table[:, 1:], 2)
    return np.array(table[:, 0]), np.array(means), np.array(variances)


def mixture(shape: str, count: int | None = None, exact: bool = False) -> bagmix.GaussianMixture:
    return bagmix.GaussianMixture.from_parameters(*parameters(shape, count)).set_params(exact=exact)


@_cached
def _scene_counts() -> np.ndarray:
    sift = bagmix.DenseSIFT(cell_sizes=(6,))
    training = sift.transform(scenes("train")[0])
    words = bagmix.BagOfWords(bagmix.KMeans(COMPONENTS["sift"]), random_state=0).fit(training)
    return words.transform([*training, *sift.transform(scenes("test")[0][::10])])


@cache
def posts(split: str) -> tuple[list[str], list[str]]:
    """The texts of 20 Newsgroups, and their groups."""
    found = {}
    with tarfile.open(data_set("20news.tar.xz"), "r|xz") as archive:
        for member in archive:
            if member.isfile() and split in Path(member.name).parts:
                found[member.name] = archive.extractfile(member).read().decode("latin-1")
    names = sorted(found)[:: sized(1, 100)]
    return [found[name] for name in names], [Path(name).parent.name for name in names]


@cache
def counts(corpus: str) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Training and held-out documents.

    "scenes" is plain cell-6 SIFT on 1,024 k-means words, with every tenth test image held out. "ap" trains on its
    first 2,000 documents. "news" is 20 Newsgroups, with every word but English stop words that occurs in two training
    posts, and every tenth test post held out. "few posts" is 4,000 of those posts, over the 5,000 commonest words.
    """
    if corpus in ("news", "few posts"):
        (training, _), (test, _) = posts("train"), posts("test")
        if corpus == "few posts":
            training = list(np.random.default_rng(0).permutation(np.array(training, object))[:4000])
        words = CountVectorizer(min_df=2, stop_words="english", max_features=None if corpus == "news" else 5000)
        return words.fit_transform(training), words.transform(test[::10])
    if corpus == "ap":
        matrix = read_corpus(data_set("ap") / "ap.dat")
        return (matrix[:30], matrix[-5:]) if SMOKE else (matrix[:2000], matrix[2000:])
    matrix, n_training = sparse.csr_matrix(_scene_counts(), dtype=np.float64), len(scenes("train")[0])
    return matrix[:n_training], matrix[n_training:]


def frozen_mixture(shape: str, count: int) -> FrozenEstimator:
    return FrozenEstimator(mixture(shape, count))


def cache_inputs_of_page() -> None:
    for shape in COMPONENTS:
        _rows(shape)
    for count in COMPONENTS["sift"], FISHER_COMPONENTS["sift"]:
        _parameters("sift", count)
    _scene_counts()
