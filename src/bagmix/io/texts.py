"""Texts, from files of their own or from a column of a table."""

import codecs
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from bagmix.io.delimited import Row, read_table
from bagmix.io.text_lines import numbered_lines
from bagmix.utils.errors import UnreadableFile

_PLAIN = (".txt", ".text", ".md", ".rst", ".eml")
_FORMATTED = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".epub", ".pages")  # found so that an error can name them
_NOT_DOCUMENTS = (".csv", ".tsv", ".json", ".jsonl", ".ini", ".yaml", ".yml")
_HEADING = re.compile(r"(texts?|body|contents?|message|review|document|sentence|comment|tweet|abstract|labels?|class)")
_LOST = "\N{REPLACEMENT CHARACTER}"
_REMEDY = "give the right --encoding, such as cp1252 or utf-16"


def is_text_file(path: Path) -> bool:
    """By its suffix, or else by having no zero bytes. The files of many collections have no suffix."""
    suffix = path.suffix.lower()
    if suffix in _PLAIN or suffix in _FORMATTED or path.name.lower().endswith(".txt.gz"):
        return path.is_file() or not path.exists()
    if suffix in _NOT_DOCUMENTS or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            head = file.read(1024)
    except OSError:
        return True  # so that reading it names the fault
    return b"\0" not in head or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def read_text(path: Path, encoding: str) -> str:
    if path.suffix.lower() in _FORMATTED:
        raise UnreadableFile(path, "this is not plain text; convert it to a .txt file")
    text = "\n".join(line for _, line in numbered_lines(path, encoding, errors="replace"))
    _refuse_if_mostly_lost(path, text, encoding)
    return text


def read_text_table(
    path: Path, column: str, label: str | None, encoding: str
) -> tuple[list[str], list[str] | None, str | None]:
    """The texts, their labels, and the heading of the texts' column."""
    table = read_table(path, column, label, _is_header, encoding, errors="replace")
    place, labels = table.place(column), None
    texts = [row[place] for row in table.rows]
    _refuse_if_mostly_lost(path, "".join(texts), encoding)
    if label is not None:
        if table.place(label) == place:
            raise UnreadableFile(path, "--text-column and --label-column are the same column")
        labels = table.filled_column(table.place(label), "label")
        if spoilt := [row for row, each in enumerate(labels) if _LOST in each]:
            raise table.fault(spoilt[0], f"its label is not {encoding.upper()} text; {_REMEDY}")
    return texts, labels, table.heading(place)


def warn_of_lost_bytes(texts: Sequence[str], names: Sequence[str], encoding: str) -> None:
    if spoilt := [name for name, text in zip(names, texts, strict=True) if _LOST in text]:
        warnings.warn(
            f"{len(spoilt):,} of the {len(texts):,} texts, such as {spoilt[0]}, have bytes that are not "
            f"{encoding.upper()}, and words are cut there; if that matters, {_REMEDY}",
            stacklevel=1,
        )


def _refuse_if_mostly_lost(path: Path, text: str, encoding: str) -> None:
    if text.count(_LOST) > max(20, len(text) / 4):
        raise UnreadableFile(path, f"is not {encoding.upper()} text; {_REMEDY}")


def _is_header(first: Row, second: Row) -> bool:
    """It has a usual heading, and no cell of several words."""
    return any(_HEADING.fullmatch(cell.lower()) for cell in first) and all(len(cell.split()) < 3 for cell in first)
