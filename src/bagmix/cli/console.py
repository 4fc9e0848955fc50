"""Results on standard output; messages on standard error."""

import os
import sys


def write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as fault:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit, and would fail
        raise OSError(fault.errno, fault.strerror, "standard output") from None


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
