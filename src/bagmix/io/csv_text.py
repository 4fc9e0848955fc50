"""Users' text in CSV."""

import re

_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?|-", re.ASCII)


def csv_row(*values: object) -> str:
    """One line. A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    return ",".join(_cell(str(value)) for value in values) + "\n"


def _cell(text: str) -> str:
    if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,"\r\n]', text) else text
