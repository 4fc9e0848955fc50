"""From a text to its words, in one normal form."""

import html
import unicodedata
from html.entities import html5

import regex

_NOT_PROSE = regex.compile(
    r"""
    <!--(?:(?!<!--).)*?--> | <(script|style)\b[^<>]*+>(?:(?!<\1).)*?</\1>  # each search ends at the next opening
    | </?[a-z][\w:-]*+(?:\s[^<>=]*+=[^<>]*+)?\s*+/?> | <[!?](?:doctype|xml)[^<>]*+>
    | (?:https?://|ftp://|\bwww\.)[!#-;=?-~]++
    | @(?<!\w@)\w++  # a handle
    """,
    regex.VERBOSE | regex.DOTALL,
)
_SIGNS_OF_MARKUP = "<", "@", "://", "www."
_ENTITY = regex.compile(r"&(?:amp;)*(#?[a-zA-Z0-9]{1,32}+(?![a-zA-Z0-9]);?)")  # exports often escape twice
_APOSTROPHE = regex.compile(r"[`\u00b4\u2018](?<=[\p{L}\p{M}].)(?=\p{L})")
# Normalising would spell a trade mark's sign onto its word, and takes quadratic time to sort a heap of marks.
_ORNAMENT = regex.compile(r"[\u2120\u2122]|[\p{M}\p{Default_Ignorable_Code_Point}\u0640\uff9e\uff9f]{31,}")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u0640--\u200b]|(?<=i)\u0307", regex.V1)  # and İ's dot
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*+(?:'\p{L}[\p{L}\p{M}]*+)*+")
_HAS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
_RUN = regex.compile(rf"(?P<whole>[\p{{Katakana}}\u30fc]+|[^{_UNSPACED}]+)|\p{{Han}}+|\p{{Hiragana}}+|[{_UNSPACED}]+")
_CHARACTER = regex.compile(r"\X")
_ELIDED = regex.compile(r"^(?:[cdjlmnst]|\w{0,6}qu|(?:de|da|a|ne|su)ll|un)'(?=\w\w)")  # l'homme, dell'arte
_ENDING = regex.compile(r"'(?<!n'(?=t$))(?:(?<=\p{Latin}{2}').*|m|d|ve|ll)$")  # we've, Obama's, İstanbul'da


def tokens_of(text: str) -> list[str]:
    """Runs of letters, marks and digits, in lower case and with no markup. `words_of` finishes each."""
    text = _APOSTROPHE.sub("'", _ENTITY.sub(_unescaped, text))
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _ORNAMENT.sub(" ", text)).lower()
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).replace("’", "'").replace("ʼ", "'")  # noqa: RUF001
    text = text.lower()
    if any(sign in text for sign in _SIGNS_OF_MARKUP):
        text = _NOT_PROSE.sub(" ", text)
    return _WORD.findall(text, concurrent=False)


def _unescaped(entity: regex.Match[str]) -> str:
    """`html.unescape` alone would find the entity `&not` in `&notes`."""
    name = entity[1]
    return html.unescape(f"&{name}") if name in html5 or name[0] == "#" else f"&{name}"


def words_of(token: str) -> tuple[str, ...]:
    """Scripts without spaces give overlapping pairs of characters. In the others, a lone letter is no word."""
    if token.isascii() or not _HAS_UNSPACED.search(token):
        word = _ENDING.sub("", _ELIDED.sub("", token)) if "'" in token else token
        return (word,) if len(word) > 1 or "가" <= word <= "힣" else ()  # a Korean character is a syllable
    words = []
    for run in _RUN.finditer(token):
        if run["whole"]:  # katakana spells one borrowed word at a time
            words += [run[0]] * (len(run[0]) > 1)
        else:
            characters = _CHARACTER.findall(run[0])
            words += map(str.__add__, characters, characters[1:]) if len(characters) > 1 else characters
    return tuple(words)
