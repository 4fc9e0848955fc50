"""Results on standard output; messages on standard error. Both may quote users' text, which must stay text."""

import codecs
import errno
import io
import os
import re
import sys
from collections.abc import Callable

from bagmix.utils.printable import printable


def set_encodings() -> None:
    """Lets any text go out in any locale.

    Windows gives pipes and files a code page of 256 characters, so there the default is changed to UTF-8.
    """
    codecs.register_error("bagmix", _as_bytes_or_escape)
    encoding = "utf-8" if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ else None
    for stream, errors in (sys.stdout, "bagmix"), (sys.stderr, "backslashreplace"):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors=errors)


def _as_bytes_or_escape(fault: UnicodeError) -> tuple[str | bytes, int]:
    """A file's name that is not valid text goes out as it came in. A letter that the locale lacks is spelt out."""
    handler: Callable[..., tuple[str | bytes, int]] = codecs.lookup_error(sys.getfilesystemencodeerrors())
    try:
        return handler(fault)
    except UnicodeError:
        return codecs.backslashreplace_errors(fault)


def write(text: str) -> None:
    try:
        print(printable(text), end="", flush=True)
    except OSError as fault:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit, and would fail
        code = errno.EPIPE if sys.platform == "win32" and fault.errno == errno.EINVAL else fault.errno  # a closed pipe
        raise OSError(code, fault.strerror, "standard output") from None


def say(message: str) -> None:
    """A message is one line, so a name that holds a line break cannot pass for a second message."""
    print(printable(message.replace("\n", " ")), file=sys.stderr, flush=True)


def in_flags(message: str, flags: set[str]) -> str:
    """The library's messages quote keywords, as in `encoding="cp1252"`. Here those are options: --encoding cp1252."""

    def as_flag(found: re.Match[str]) -> str:
        name, value = found.groups()
        flag = "--one-based" if (name, value) == ("zero_based", "False") else "--" + name.replace("_", "-")
        if flag not in flags:
            return found[0]
        return flag if value in (None, "True", "False") else flag + " " + value.strip('"')

    return re.sub(r"`([a-z_]+)(?:=([^`]+))?`", as_flag, message)
