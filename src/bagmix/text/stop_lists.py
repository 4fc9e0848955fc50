"""Each language's function words, and which languages some words are in."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

import regex
import stopwordsiso
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from whoosh import lang as snowball

from bagmix.text.words import tokens_of, words_of

LANGUAGES = tuple(sorted(stopwordsiso.langs()))
_NAMED = {"chinese": "zh", "japanese": "ja", "korean": "ko", "hindi": "hi", "bengali": "bn", "polish": "pl"}
# scikit-learn's English list has these, which say what a text is about.
_OF_SUBSTANCE = (
    "amount bill bottom call cry detail empty fill fire front full interest mill move name part serious side system "
    "thick thin top"
)
# Common pronouns, auxiliaries and particles that Snowball's lists lack.
_LACKING = {
    "de": "beim bereits dass gibt immer jedoch konnte mehr schon sei seien seit sowie wegen worden wurde wurden",
    "en": "shall",
    "es": "aunque cada puede pueden ser si sido tras",
    "fr": "aussi cela cet cette comme donc dont elles être ils les leurs peut plus si tous tout très",
    "it": "anche essere già ogni può stata",
    "pt": "cada pode podem ser sido sobre",
    "ru": "которая которое которой которые который которых очень также эта этих это является",
}
_NEGATED = "ai are ca could did do does had has have is must need should was were wo would"
_LEAST_SHARE = 0.015  # of the words, that a language's list must cover
_FEWEST_HITS = 4, 12  # different words, of the first language and of any other
_VOWEL_SIGNS = regex.compile(r"[\u064b-\u0652\u0670\u05b0-\u05c7]")  # Arabic's and Hebrew's, which lists leave out
_GRAMMAR = regex.compile(r"\p{N}+|\p{Hiragana}+|.?[的了是在和].?")  # numbers, and pairs that no list could hold


def code_of(language: str) -> str:
    name = language.lower()
    code = _NAMED.get(name) or snowball.two_letter_code(name) or name
    if code not in LANGUAGES:
        raise ValueError(f"`language` must be one of {', '.join(LANGUAGES)}, not {language!r}; or give `stop_words`")
    return code


@cache
def stop_list(code: str) -> frozenset[str]:
    """Snowball's lists hold only function words. The ISO collection's hold more, and serve the other languages."""
    words = set(snowball.stopwords_for_language(code) if snowball.has_stopwords(code) else stopwordsiso.stopwords(code))
    if code == "en":
        words |= ENGLISH_STOP_WORDS - set(_OF_SUBSTANCE.split())
        words |= {f"{verb}n't" for verb in _NEGATED.split()}
    words.update(_LACKING.get(code, "").split())
    return frozenset(tokens_of(" ".join(word for word in words if " " not in word)))


def as_words(entries: Iterable[str]) -> list[str]:
    """The words that these would be in a text."""
    return [word for entry in entries for token in tokens_of(entry) for word in words_of(token)]


def languages_of(words: Iterable[str]) -> list[str]:
    """The one whose list covers most, and then any that covers enough of the rest, as in a half-translated book."""
    counts, found = Counter(map(without_vowel_signs, words)), list[str]()
    least = _LEAST_SHARE * counts.total()
    while True:
        fewest = _FEWEST_HITS[bool(found)]
        hits = {code: stop_list(code) & counts.keys() for code in LANGUAGES}
        covered = {code: sum(map(counts.__getitem__, own)) * (len(own) >= fewest) for code, own in hits.items()}
        # Roots favour a list with many different hits, over a neighbour's that shares the commonest few.
        merits = {
            code: sum(counts[word] ** 0.5 for word in sorted(hits[code])) for code in hits if covered[code] > least
        }
        if not merits:
            return found
        best = max(merits, key=merits.__getitem__)
        found.append(best)
        for word in hits[best]:
            del counts[word]


def without_vowel_signs(word: str) -> str:
    return word if word.isascii() else _VOWEL_SIGNS.sub("", word)


def is_grammar(word: str) -> bool:
    return word.isdigit() if word.isascii() else _GRAMMAR.fullmatch(word) is not None
