"""What long commands share: threads and progress, checks and locks of the output, and the checkpoint."""

import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bagmix.cli.console import say
from bagmix.cli.examples import Examples, Kind
from bagmix.cli.reading import Skipped
from bagmix.features.cache import file_digest
from bagmix.io.checkpoint import Checkpoint, digest_of
from bagmix.runtime.config import config_context
from bagmix.utils.atomic import check_writable, sole_writer
from bagmix.utils.errors import UnreadableFile


@contextmanager
def running(
    threads: int | None,
    scheduler: str | None = None,
    skip_unreadable: bool = False,
    outputs: Sequence[Path | None] = (),
) -> Iterator[Skipped]:
    """Yields a list in which to note unusable files, which are reported at the end, or None if they are errors."""
    skipped: list[UnreadableFile] = []
    try:
        with ExitStack() as stack:
            for output in filter(None, outputs):
                stack.enter_context(sole_writer(output))
            stack.enter_context(config_context(progress=sys.stderr.isatty(), threads=threads, client=scheduler))
            yield skipped if skip_unreadable else None
    finally:
        if skipped:
            say(f"Left out {len(skipped)} unusable file{'s' * (len(skipped) > 1)}:")
            for fault in skipped:
                say(f"  {fault}")


def cache_folder(cache: Path | None) -> Path | None:
    if cache is not None:
        cache.mkdir(parents=True, exist_ok=True)
        check_writable(cache / "entry")
    return cache and cache.absolute()


def check_output(output: Path, *inputs: Path | None) -> None:
    check_writable(output)
    if output.exists() and any(each and each.is_file() and output.samefile(each) for each in inputs):
        raise ValueError(f"{output}: the output would replace an input")


def checkpoint_for(
    output: Path, examples: Examples, corpora: list[Path], identity: dict[str, object], resume: bool
) -> Checkpoint:
    is_corpus = examples.kind is Kind.COUNTS
    contents = list(map(file_digest, corpora)) if is_corpus else examples.digests()
    labels = None if examples.labels is None else examples.labels.tolist()
    shape = getattr(examples.items, "shape", None)
    columns = zlib.crc32(examples.items.indices) if is_corpus else None  # they move with --one-based
    checkpoint = Checkpoint(output, {**identity, "data": digest_of(contents, labels, shape, columns)}, resume)
    if resume:
        say(
            f"Going on from {checkpoint.folder}"
            if checkpoint.found
            else "There is no checkpoint, so this starts from the beginning"
        )
    elif checkpoint.found:
        say(f"Starting again, without the earlier checkpoint in {checkpoint.folder}; --resume would have used it")
    return checkpoint
