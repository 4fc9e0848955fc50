"""From texts to word counts."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import chain, count
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils.validation import check_is_fitted

from bagmix.text import stop_lists
from bagmix.text.words import tokens_of, words_of
from bagmix.utils import fields
from bagmix.utils.fitting import undone_on_failure
from bagmix.utils.outputs import KeepsOutputType
from bagmix.utils.typing import Counts
from bagmix.utils.validation import AMOUNT, COUNT, NONE, Rule, check_parameters, choice

_SAMPLED_TEXTS = 300
_SAMPLED_CHARACTERS = 300_000  # from them all
_FEW_TEXTS = 10  # among fewer, no word can be called rare or common
_TEXTS_FOR_EACH_REPEAT = 200
_LONGEST_TEXT = 20  # times the median one. Of a longer one, only that much is fitted
_WHOLE_TEXT = 60_000  # characters, up to which any text is fitted whole
_STRINGS = Rule("a list of words", lambda words: not isinstance(words, str) and all(isinstance(w, str) for w in words))
_SIZES = Rule("a rising pair", lambda pair: len(pair) == 2 and all(map(COUNT.allows, pair)) and pair[0] <= pair[1] < 99)


class _Memo(dict[str, Any]):
    """A text's tokens are mostly ones that were seen before, and looking them up runs no Python."""

    def __init__(self, work: Callable[[str], Any]) -> None:
        self.work = work

    def __missing__(self, key: str) -> Any:
        self[key] = value = self.work(key)
        return value


class TextVectorizer(KeepsOutputType, CountVectorizer):
    """A `CountVectorizer` for texts in any language, as people write them.

    Words are Unicode's, in lower case and one normal form. Links, handles, markup and the endings of contractions are
    left out. Scripts without spaces give overlapping pairs of characters.

    Parameters
    ----------
    language : str or None, default="auto"
        Whose function words to leave out, and with them numbers: a code such as "de", or None for no list. "auto"
        takes the lists that fit the texts, unless `stop_words` is given.
    stop_words : sequence of str, "english" or "none", default=None
        Words to leave out.
    min_df : int, float or None, default=1
        A word is kept only if this many texts have it: a number, or as a float a share. None gives 2 to 5 texts, if
        there are ten or more.
    max_df : int, float or None, default=1.0
        And only if no more than this many have it. None gives half of them, if there are ten or more.
    max_features : int, default=None
        Keep only this many of the commonest words.
    ngram_range : tuple of (int, int), default=(1, 1)
        The fewest and the most neighbouring words that make a column.
    binary : bool, default=False
        Count a word once in a text.
    passage_words : int, default=None
        Cut long texts into passages of about this many words, and count those for `min_df` and `max_df`. A recipe
        fits its topics to the passages. Each text still gets one row.

    Attributes
    ----------
    vocabulary_ : dict
        Each word's column.
    languages_ : list of str
        The languages whose lists were used.

    Examples
    --------
    >>> vectorizer = bagmix.TextVectorizer().fit(["We've <b>cut</b> the tax, and it isn't in Obama's bill"])
    >>> vectorizer.get_feature_names_out().tolist(), vectorizer.languages_
    (['bill', 'cut', 'obama', 'tax'], ['en'])
    """

    _report = ""
    _not_saved = (*vars(CountVectorizer()), "vocabulary_", "fixed_vocabulary_", "_report")
    _parameters: ClassVar = {
        "language": NONE | Rule("a language's code", lambda name: isinstance(name, str)),
        "stop_words": NONE | choice("english", "none") | _STRINGS,
        "min_df": NONE | AMOUNT,
        "max_df": NONE | AMOUNT,
        "max_features": NONE | COUNT,
        "ngram_range": _SIZES,
        "passage_words": NONE | COUNT,
    }
    _fields: ClassVar = {
        "words": fields.satisfying(
            lambda words: _STRINGS.allows(words) and 0 < len(set(words)) == len(words), "different words"
        ).at("_words"),
        "stop_list": fields.satisfying(_STRINGS.allows, "words").at("_stop_list"),
        "languages": fields.satisfying(_STRINGS.allows, "codes"),
    }

    def __init__(
        self,
        *,
        language: str | None = "auto",
        stop_words: Sequence[str] | None = None,
        min_df: float | None = 1,
        max_df: float | None = 1.0,
        max_features: int | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        binary: bool = False,
        passage_words: int | None = None,
    ) -> None:
        self.__dict__.update(vars(CountVectorizer()))
        self.language = language
        self.stop_words = stop_words
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features
        self.ngram_range = ngram_range
        self.binary = binary
        self.passage_words = passage_words

    def fit(self, X: Iterable[str], y: object = None) -> Self:
        """Finds the languages and the vocabulary.

        Parameters
        ----------
        X : iterable of str
            The texts. A data frame of one column will also do.
        y : None, default=None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit_passages(X)
        return self

    def fit_transform(self, X: Iterable[str], y: object = None) -> Counts:
        """`fit`, then `transform`.

        Parameters
        ----------
        X : iterable of str
            The texts. A data frame of one column will also do.
        y : None, default=None
            Ignored.

        Returns
        -------
        sparse matrix of shape (n_texts, n_words)
            Each text's count of each word.
        """
        counts = self._fit_passages(texts := as_texts(X))
        return counts if self.passage_words is None else self.transform(texts)

    def transform(self, X: Iterable[str]) -> Counts:
        """Counts the words of the vocabulary.

        Parameters
        ----------
        X : iterable of str
            The texts. A data frame of one column will also do.

        Returns
        -------
        sparse matrix of shape (n_texts, n_words)
            Each text's count of each word.
        """
        check_is_fitted(self, "vocabulary_")
        columns, all_terms = self.vocabulary_, map(self.build_analyzer(), as_texts(X))
        return self._counted(
            (map(columns.__getitem__, filter(columns.__contains__, each)) for each in all_terms), columns
        )

    def build_analyzer(self) -> Callable[[str], list[str]]:
        """The function from a text to its columns' names.

        Returns
        -------
        callable
            Until `fit`, it knows no language.
        """
        words, terms = self._word_reader(), self._term_reader()
        return lambda text: terms(words(text))

    def get_stop_words(self) -> frozenset[str]:
        """The listed words that are left out.

        Returns
        -------
        frozenset of str
            Until `fit`, only those of `stop_words`.
        """
        return frozenset(self._stop_list if hasattr(self, "_stop_list") else self._own_stop_words())

    def _own_stop_words(self) -> list[str]:
        return stop_lists.as_words(() if isinstance(self.stop_words, str | None) else self.stop_words)

    def _word_reader(self) -> Callable[[str], list[str]]:
        """A word that is left out becomes an empty one, so that it still counts towards a passage."""
        listed, is_prose = self.get_stop_words(), bool(vars(self).get("languages_"))

        def kept(word: str) -> str:
            is_listed = word in listed or stop_lists.without_vowel_signs(word) in listed
            return "" if is_listed or (is_prose and stop_lists.is_grammar(word)) else word

        words = _Memo(lambda token: tuple(map(kept, words_of(token)))).__getitem__
        return lambda text: list(chain.from_iterable(map(words, tokens_of(text))))

    def _term_reader(self) -> Callable[[list[str]], list[str]]:
        options = {"lowercase": False, "token_pattern": None, "ngram_range": tuple(self.ngram_range)}
        return CountVectorizer(tokenizer=lambda words: list(filter(None, words)), **options).build_analyzer()

    def _fit_passages(self, X: Iterable[str]) -> Counts:
        """Returns the passages' counts."""
        check_parameters(self)
        texts, lengths = as_texts(X), list[int]()
        if not texts:
            raise ValueError("there are no texts")
        with undone_on_failure(self):
            self._choose_stop_words(texts)
            columns: defaultdict[str, int] = defaultdict(count().__next__)
            passages = map(self._term_reader(), _passages(texts, self._word_reader(), self.passage_words, lengths))
            counts = self._counted((map(columns.__getitem__, terms) for terms in passages), columns)
            if not columns:
                raise ValueError('the texts have no words but those of the stop list; give `stop_words="none"`')
            names, totals = np.array(list(columns), object), np.bincount(counts.indices, counts.data)
            is_rare, is_common = self._pruned(np.bincount(counts.indices), totals, len(lengths))
            is_kept = ~is_rare & ~is_common
            if not is_kept.any():
                raise ValueError("every word is in too few texts or too many; lower `min_df`, or raise `max_df`")
            kept = np.flatnonzero(is_kept)[np.argsort(names[is_kept])]
            self._words = names[kept].tolist()
            self._check_fields()
            shares = totals / max(sum(lengths), totals.sum())
            self._report = _report(self.languages_, names, shares, is_rare, is_common)
            self._report += f". Fitted {len(lengths):,} passages" * (len(lengths) != len(texts))
        return counts[:, kept].sorted_indices()

    def _counted(self, rows: Iterable[Iterable[int]], columns: Sized) -> Counts:
        """From each row's columns, with repeats."""
        indices, ends = array("i"), [0]
        for row in rows:
            indices.extend(row)
            ends.append(len(indices))
        counts = sparse.csr_matrix((np.ones(len(indices), np.int32), indices, ends), (len(ends) - 1, len(columns)))
        counts.sum_duplicates()
        return (counts > 0 if self.binary else counts).astype(np.int64)

    def _choose_stop_words(self, texts: list[str]) -> None:
        is_english = isinstance(self.stop_words, str) and self.stop_words == "english"
        named = [self.language] * (self.language not in (None, "auto")) + ["en"] * is_english
        self.languages_ = lists = sorted({stop_lists.code_of(str(name)) for name in named})
        if self.language == "auto" and self.stop_words is None:
            sampled = texts[:: math.ceil(len(texts) / _SAMPLED_TEXTS)]
            parts = (text[: _SAMPLED_CHARACTERS // len(sampled)] for text in sampled)
            self.languages_ = stop_lists.languages_of(stop_lists.as_words(parts))
            lists = self.languages_ or ["en"]
        self._stop_list = sorted(set(self._own_stop_words()).union(*map(stop_lists.stop_list, lists)))

    def _pruned(self, n_texts_with: np.ndarray, totals: np.ndarray, n_texts: int) -> tuple[np.ndarray, np.ndarray]:
        """Which words are too rare, and which too common."""
        usual = (1, 1.0) if n_texts < _FEW_TEXTS else (min(5, max(2, n_texts // _TEXTS_FOR_EACH_REPEAT)), 0.5)
        limits = [usual[place] if given is None else given for place, given in enumerate([self.min_df, self.max_df])]
        least, most = (limit * (n_texts if isinstance(limit, float | np.floating) else 1) for limit in limits)
        if least > most:
            raise ValueError(
                f"no word of {n_texts:,} texts can meet both `min_df={limits[0]:g}` and `max_df={limits[1]:g}`"
            )
        is_rare, is_common = n_texts_with < least, n_texts_with > most
        if self.max_features is not None:
            is_rare[np.argsort(-totals * (~is_rare & ~is_common), kind="stable")[self.max_features :]] = True
        return is_rare & ~is_common, is_common

    def _check_fields(self) -> None:
        self.vocabulary_ = {word: column for column, word in enumerate(self._words)}


def as_texts(X: Any) -> list[str]:
    if isinstance(X, str | bytes):
        raise ValueError("expected a list of texts, but got one text; put it in a list")
    if len(shape := list(getattr(X, "shape", ()))) == 2:
        if shape[1] != 1:
            raise ValueError(f"expected one column of texts, but got {shape[1]}; give just that column")
        X = np.asarray(X, object)[:, 0]
    texts = [text.decode() if isinstance(text, bytes) else text for text in X]
    for place, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f'text {place} is {text!r:.40}, and not a string; leave it out, or make it ""')
    return texts


def _passages(
    texts: list[str], words_in: Callable[[str], list[str]], size: int | None, lengths: list[int]
) -> Iterator[list[str]]:
    """Notes each one's length. A text that would outweigh the rest gives only some, evenly spaced."""
    longest = max(_LONGEST_TEXT * np.median(list(map(len, texts))), _WHOLE_TEXT)
    for text in texts:
        words = words_in(text)
        n_parts = max(1, round(len(words) / size)) if size else 1
        for number in range(0, n_parts, max(1, math.ceil(len(text) / longest))):
            passage = words[number * len(words) // n_parts : (number + 1) * len(words) // n_parts]
            lengths.append(len(passage))
            yield passage


def _report(
    languages: list[str], names: np.ndarray, shares: np.ndarray, is_rare: np.ndarray, is_common: np.ndarray
) -> str:
    listed, rare, common = max(1 - shares.sum(), 0), shares[is_rare].sum(), shares[is_common].sum()
    commonest = names[is_common][np.argsort(-shares[is_common], kind="stable")]
    examples = f" ({', '.join(commonest[:8])}{', ...' * (len(commonest) > 8)})" * bool(len(commonest))
    lists = f" ({', '.join(languages)})" * bool(languages)
    parts = f"{listed:.0%} as stop words{lists}, {rare:.0%} as rare, {common:.0%} as too common{examples}"
    n_kept, dropped = (~is_rare & ~is_common).sum(), listed + rare + common
    return f"Kept {n_kept:,} different words, and dropped {dropped:.0%} of the text: {parts}"
