"""Several summaries of each bag, end to end."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bagmix.data.bag_lists import CheckedBag, sample_rows, sample_size
from bagmix.data.bags import Bag
from bagmix.data.inputs import as_bags, as_training_bags, columns_in, set_columns_in
from bagmix.data.slicing import take
from bagmix.encoding.base import Part, encode_in_parts
from bagmix.encoding.fisher import FisherVector
from bagmix.encoding.summaries.columns import ColumnScale, evenly_spaced_rows, extremes_of
from bagmix.encoding.summaries.fourier import N_FREQUENCIES, FourierFeatures
from bagmix.encoding.summaries.words import Words, hides_its_rows
from bagmix.mixture.gaussian import GaussianMixture
from bagmix.runtime.checkpoints import checkpointed
from bagmix.runtime.parallel import map_groups
from bagmix.utils import fields
from bagmix.utils.fitting import draw_seed, seeded, undone_on_failure
from bagmix.utils.outputs import KeepsIndex
from bagmix.utils.typing import BagsLike, Floats, Labels, Seed
from bagmix.utils.validation import AMOUNT, COUNT, Rule, check_parameters

_SAMPLED_ROWS = 30_000
_ROWS_A_WORD = 20
_SAMPLED_BAGS = 64
_ROW_DECAY = 3
_MOST_PAIRED_ROWS = 128  # of a bag, for the kernel on pairs of rows


class BagSummaries(KeepsIndex, BaseEstimator):
    """Summaries of a bag whose columns have been standardised. No one of them serves every kind of label.

    - Fisher vectors, under a mixture of each size in `components`, say how the rows lie about each component.
    - The root of each word's share, and its greatest responsibility, notice rows of a kind of their own. Fisher
      vectors miss those, since a component's own rows have residuals that average zero.
    - The columns' means, and their least and greatest values, notice a shift and a single telling value.
    - With `kernels`, a Gaussian kernel on those extremes, and the normalised mean Gaussian kernel over pairs of rows
      (Gärtner et al., 2002), serve bags that are too small for the rest.
    - With `class_token`, the first row is a network's summary of the picture, and is kept apart from the others.

    `usual_weight` is where the search for each one's weight starts.
    """

    encoders_: list[FisherVector]
    _extremes_kernel: FourierFeatures | None = None
    _row_kernel: FourierFeatures | None = None

    _takes_bags = True
    _parameters: ClassVar = {
        "components": Rule("whole numbers", lambda sizes: isinstance(sizes, tuple) and all(map(COUNT.allows, sizes))),
        "n_words": COUNT,
        "usual_weight": AMOUNT,
    }
    _fields: ClassVar = {
        **fields.INPUT_COLUMNS,
        "scale": fields.record(ColumnScale).at("_scale"),
        "words": fields.record(Words).at("_words"),
        "encoders": fields.list_of(fields.estimator(FisherVector, columns="features"), "sizes"),
        "extremes_kernel": fields.record(FourierFeatures).at("_extremes_kernel").optional(),
        "row_kernel": fields.record(FourierFeatures).at("_row_kernel").optional(),
    }

    def __init__(
        self,
        components: tuple[int, ...] = (1,),
        n_words: int = 192,
        *,
        kernels: bool = True,
        class_token: bool = False,
        usual_weight: float = 1.0,
        random_state: Seed = None,
    ) -> None:
        self.components = components
        self.n_words = n_words
        self.kernels = kernels
        self.class_token = class_token
        self.usual_weight = usual_weight
        self.random_state = random_state

    def fit(self, X: BagsLike, y: object = None) -> Self:
        check_parameters(self)
        bags, width, names = as_training_bags(X)
        rng = seeded(self.random_state)
        with undone_on_failure(self):
            set_columns_in(self, width, names)
            sample = sample_rows(bags, sample_size("auto", _SAMPLED_ROWS, width), rng, self._given_rows)
            rng.shuffle(sample)
            self._scale = ColumnScale.of(sample)
            rows = self._scale.standardised(sample)
            n_words = max(1, min(self.n_words, len(rows) // _ROWS_A_WORD))
            self._words = checkpointed("words", partial(Words.of, rows, n_words, rng), rng, fields.record(Words))
            sizes = sorted({min(size, len(rows)) for size in self.components})
            self.encoders_ = [_fisher_encoder(rows, size, draw_seed(rng)) for size in sizes]
            self._extremes_kernel = self._row_kernel = None
            if self.kernels:
                some = take(bags, rng.permutation(len(bags))[:_SAMPLED_BAGS])
                extremes = np.array(list(map_groups(self._extremes_of_bags, some, "Measuring the bags", most=8)))
                self._extremes_kernel = FourierFeatures.of(extremes, 1, rng)
                self._row_kernel = FourierFeatures.of(rows, _ROW_DECAY, rng)
        return self

    def transform(self, X: BagsLike) -> Floats:
        return self._vectors(X)

    def get_feature_names_out(self, input_features: object = None) -> Labels:
        check_is_fitted(self)
        columns = list(getattr(self, "feature_names_in_", [f"x{column}" for column in range(self.n_features_in_)]))
        words = [f"component{word}" for word in range(len(self._words.offsets))]
        labels = {"share": words, "presence": words, "mean": columns, "least": columns, "greatest": columns}
        if self._row_kernel is not None:
            labels["extremes_kernel"] = labels["row_kernel"] = list(range(2 * len(self._row_kernel.frequencies)))
        if self.class_token:
            labels["class_token"] = columns
        names = [f"{summary}_{label}" for summary, own in labels.items() for label in own]
        for encoder in self.encoders_:
            names += [f"{name}_of{encoder.mixture.n_components}" for name in encoder._column_names(columns)]
        return np.array(names, object)

    def _parts(self) -> list[Part]:
        """In the order of `_summaries`."""
        width, n_words = self.n_features_in_, len(self._words.offsets)
        parts = [Part("shares", n_words), Part("presence", n_words), Part("mean", width), Part("extremes", 2 * width)]
        if self._row_kernel is not None:
            length = 2 * len(self._row_kernel.frequencies)
            parts += [Part("kernel on extremes", length), Part("kernel on rows", length)]
        if self.class_token:
            parts.append(Part("class token", width))
        for each in self.encoders_:
            name = f"Fisher vectors under {each.mixture.n_components}"
            parts.append(Part(name, each._n_features_out))
        return [part._replace(usual_weight=self.usual_weight * part.usual_weight) for part in parts]

    def _summaries(self, bag: Bag, rows: Floats) -> Iterator[Floats]:
        """All but the Fisher vectors."""
        responsibilities = self._words.responsibilities(rows)
        yield np.sqrt(responsibilities.mean(axis=0))
        yield responsibilities.max(axis=0)
        yield rows.mean(axis=0)
        yield (extremes := extremes_of(rows))
        if self._extremes_kernel is not None and self._row_kernel is not None:
            yield self._extremes_kernel(extremes[None])[0]
            total = self._row_kernel(evenly_spaced_rows(rows, _MOST_PAIRED_ROWS)).sum(axis=0)
            yield total / np.sqrt(max((total * total).sum(), 1e-12))
        if self.class_token:
            yield self._scale.standardised(bag.descriptors[:1])[0]

    def _given_rows(self, bag: Bag) -> Floats:
        return bag.descriptors[int(self.class_token) :]

    def _rows(self, bag: Bag) -> Floats:
        """An empty bag is taken for one row at the columns' medians."""
        rows = self._scale.standardised(self._given_rows(bag))
        return rows if len(rows) else np.zeros((1, self.n_features_in_), np.float32)

    def _extremes_of_bags(self, bags: Sequence[CheckedBag]) -> list[Floats]:
        return [extremes_of(self._rows(bag.load())) for bag in bags]

    def _encode(self, bags: Sequence[CheckedBag]) -> list[Floats]:
        gradients = [each._encoder(each.mixture_) for each in self.encoders_]
        vectors = []
        for bag in map(CheckedBag.load, bags):
            rows = self._rows(bag)
            fisher = [vector for encode in gradients for vector in encode([CheckedBag(rows, 0, finite=False)])]
            vectors.append(np.concatenate([*self._summaries(bag, rows), *fisher]))
        return vectors

    def _vectors(self, X: BagsLike) -> Floats:
        check_is_fitted(self)
        bags = as_bags(X, *columns_in(self))
        result = np.empty((len(bags), self._n_features_out), np.float32)
        encode_in_parts(self._encode, bags, result, most=8)
        return result

    @property
    def _n_features_out(self) -> int:
        return sum(part.length for part in self._parts())

    def _plan(self, n_features: int, n_classes: int = 0) -> int:
        for size in self.components:
            GaussianMixture(size)._plan(n_features)
        return (2 * sum(self.components) + 4) * n_features + 2 * self.n_words + 4 * N_FREQUENCIES * self.kernels

    def _check_fields(self) -> None:
        widths = {len(self._scale.origin), self._words.directions.shape[1], self.n_features_in_}
        kernels = [each for each in (self._row_kernel, self._extremes_kernel) if each is not None]
        shapes = [each.frequencies.shape for each in kernels]
        expected = [(len(each.frequencies), factor * self.n_features_in_) for each in kernels[:1] for factor in (1, 2)]
        fields.require(len(widths) == 1 and shapes == expected, "the summaries' fields disagree in their sizes")


def _fisher_encoder(rows: Floats, n_components: int, seed: int) -> FisherVector:
    encoder = FisherVector(GaussianMixture(n_components, variance_floor=0.01), random_state=seed).fit([rows])
    mixture = encoder._model()
    kept = hides_its_rows(mixture.weights_ * len(rows))
    weights = mixture.weights_[kept] / mixture.weights_[kept].sum()
    encoder.mixture_ = GaussianMixture.from_parameters(weights, mixture.means_[kept], mixture.covariances_[kept])
    return encoder
