"""The step from texts to word counts."""

import os
from collections.abc import Sequence

from bagmix.io.text import read_text
from bagmix.text.word_counter import WordCounter

_FEW_TEXTS = 10  # among fewer, no word can be called rare or common
_TEXTS_FOR_EACH_REPEAT = 200


def word_counter(
    n_texts: int | None,
    min_df: float | None,
    max_df: float | None,
    stop_words: str | Sequence[str] | None,
    encoding: str,
) -> WordCounter:
    """By default a word must be in two to five texts, the more the more there are, and in at most half of them."""
    is_few = n_texts is not None and n_texts < _FEW_TEXTS
    if min_df is None:
        min_df = 1 if is_few else min(5, max(2, (n_texts or 0) // _TEXTS_FOR_EACH_REPEAT))
    if max_df is None:
        max_df = 1.0 if is_few else 0.5
    if n_texts and min_df * (n_texts if min_df < 1 else 1) > max_df * (n_texts if max_df <= 1 else 1):
        raise ValueError(f"no word of {n_texts:,} texts can meet both `min_df={min_df:g}` and `max_df={max_df:g}`")
    if isinstance(stop_words, str) and stop_words not in ("english", "none"):
        if not os.path.exists(stop_words):
            raise ValueError(f"`stop_words` must be english, none or a file, and there is no file {stop_words}")
        stop_words = read_text(stop_words, encoding).split()
    if isinstance(stop_words, str | None):
        stop_words = None if stop_words == "none" else stop_words or "english"
    else:
        stop_words = sorted({word.lower() for word in stop_words})
    return WordCounter(
        min_df=int(min_df) if min_df >= 1 else min_df,
        max_df=int(max_df) if max_df > 1 else float(max_df),
        stop_words=stop_words,
    )
