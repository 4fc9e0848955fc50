"""Users' text, made safe to show."""

import re

# Control characters but for the tab and the line feed, and the two code points that XML forbids besides.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def printable(text: object) -> str:
    r"""Spells out what a terminal would obey, or would break an SVG chart: the escape character becomes `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))
