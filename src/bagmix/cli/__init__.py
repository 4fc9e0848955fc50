"""The command line. A command parses, calls the library and prints; it imports the library late, so help is instant."""

import sys
import warnings
from functools import cache
from typing import Any, cast

import typer
from typer.main import get_command

from bagmix.cli.bench import bench
from bagmix.cli.cluster import cluster
from bagmix.cli.console import in_flags, say, set_encodings
from bagmix.cli.demo import demo
from bagmix.cli.encode import encode
from bagmix.cli.evaluate import evaluate
from bagmix.cli.info import info
from bagmix.cli.predict import predict
from bagmix.cli.topics import topics
from bagmix.cli.train import train
from bagmix.utils.errors import one_line

app = typer.Typer(
    help="Cluster tables, and classify and encode images, bags of vectors and corpora, with mixtures and topic models.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (train, predict, evaluate, encode, cluster, topics, demo, bench, info):
    app.command()(command)

# The base of every usage error, which Typer does not export.
_UsageError = cast(type[typer.BadParameter], typer.BadParameter.__base__)


def main() -> None:
    set_encodings()
    commands = cast(Any, get_command(app)).commands.values()
    flags = {flag for each in commands for option in each.params for flag in option.opts + option.secondary_opts}
    say_once = cache(say)  # every split and fold would repeat a warning
    warnings.showwarning = lambda message, *_, **__: say_once(in_flags(f"warning: {message}", flags))
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="bagmix", standalone_mode=False)
    except _UsageError as fault:
        command = fault.ctx.command_path if fault.ctx else "bagmix"
        say(f"bagmix: {' '.join(fault.format_message().split())} (see {command} --help)")
        sys.exit(2)
    except (ValueError, OSError, ImportError, MemoryError) as fault:
        file = fault.filename if isinstance(fault, OSError) else None
        cause = f"{file}: {one_line(fault)}" if file else str(fault) or "out of memory"
        if sys.platform == "win32" and '"' in str(file):
            cause += "; a backslash just before a closing quotation mark escapes it, so leave that backslash out"
        say(in_flags(" ".join(["bagmix:", *cause.splitlines(), *getattr(fault, "__notes__", ())]), flags))
        sys.exit(1)
    sys.exit(status or 0)
