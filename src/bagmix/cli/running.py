"""What long commands share: threads and progress, the guard of the outputs, and the checkpoint."""

import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bagmix.cli.console import say
from bagmix.cli.examples import Examples, Kind
from bagmix.cli.options import named_inputs
from bagmix.cli.reading import Skipped
from bagmix.features.cache import file_digest
from bagmix.io.models.checkpoint import Checkpoint, digest_of
from bagmix.runtime.config import config_context
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.guard import Output, claimed


@contextmanager
def running(options: Mapping[str, Any], outputs: Sequence[Output] = ()) -> Iterator[Skipped]:
    """Yields a list in which to note unusable files, which are reported at the end, or None if they are errors."""
    skipped: list[UnreadableFile] = []
    config = config_context(progress=sys.stderr.isatty(), threads=options["threads"], client=options.get("scheduler"))
    try:
        with claimed(outputs, named_inputs(options)), config:
            yield skipped if options.get("skip_unreadable") else None
    finally:
        if skipped:
            say(f"Left out {len(skipped)} unusable file{'s' * (len(skipped) > 1)}:")
            for fault in skipped:
                say(f"  {fault}")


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
