"""The options for texts: the step to word counts, and the seeds of named topics."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from bagmix.io.text import read_text
from bagmix.text.stop_lists import code_of
from bagmix.text.vectorizer import TextVectorizer

SeedWords = str | os.PathLike[str] | Mapping[str, Sequence[str]] | Sequence[Sequence[str]]


def text_vectorizer(
    language: str | None,
    stop_words: str | Sequence[str] | None,
    min_df: float | None,
    max_df: float | None,
    encoding: str,
) -> TextVectorizer:
    language = None if language in (None, "auto") else code_of(str(language))
    if isinstance(stop_words, str | os.PathLike) and stop_words not in ("english", "none"):
        if not os.path.exists(stop_words):
            raise ValueError(f"`stop_words` must be english, none or a file, and there is no file {stop_words}")
        stop_words = [word for line in _lines(stop_words, encoding, "#|") for word in line.split()]
    if not isinstance(stop_words, str):
        stop_words = None if stop_words is None else sorted(stop_words)
    return TextVectorizer(
        language=language or "auto",
        stop_words=stop_words,
        min_df=None if min_df is None else int(min_df) if min_df >= 1 else float(min_df),
        max_df=None if max_df is None else int(max_df) if max_df > 1 else float(max_df),
    )


def named_seeds(seeds: SeedWords, encoding: str) -> dict[str, list[str]]:
    """A line of a file is `name: word word`. A topic with no name takes its first word's."""
    if isinstance(seeds, str | os.PathLike):
        lines = (re.split(r"[:：\t]", line.strip(), maxsplit=1) for line in _lines(seeds, encoding, "#"))  # noqa: RUF001
        pairs = [(parts[0].strip() * (len(parts) > 1), parts[-1]) for parts in lines]
    else:
        pairs = list(seeds.items() if isinstance(seeds, Mapping) else (("", words) for words in seeds))
    named: dict[str, list[str]] = {}
    for name, given in pairs:
        words = re.findall(r'[^\s,;"，、]+', given if isinstance(given, str) else " ".join(given))  # noqa: RUF001
        if not words:
            raise ValueError(f"`seed_words` has no words for the topic {name!r}")
        named.setdefault(str(name) or words[0], []).extend(words)
    if not named:
        raise ValueError("`seed_words` names no topic; write a line for each, such as: space: nasa orbit moon")
    return named


def _lines(path: str | os.PathLike[str], encoding: str, comment_marks: str) -> Iterator[str]:
    lines = (re.split(f"[{comment_marks}]", line)[0] for line in read_text(path, encoding).splitlines())
    return filter(str.strip, lines)
