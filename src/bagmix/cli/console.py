"""Results on standard output; messages on standard error."""

import errno
import io
import os
import sys


def set_encodings() -> None:
    """Lets every file's name go out as it came in, even one that is not valid text.

    Windows gives pipes and files a code page of 256 characters, so there the default is changed to UTF-8.
    """
    encoding = "utf-8" if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ else None
    for stream, errors in (sys.stdout, sys.getfilesystemencodeerrors()), (sys.stderr, "backslashreplace"):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors=errors)


def write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as fault:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit, and would fail
        code = errno.EPIPE if sys.platform == "win32" and fault.errno == errno.EINVAL else fault.errno  # a closed pipe
        raise OSError(code, fault.strerror, "standard output") from None


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
