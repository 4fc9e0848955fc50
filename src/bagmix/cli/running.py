"""What long commands share: threads and progress, the guard of the outputs, the data set and the checkpoint."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bagmix.cli.console import say
from bagmix.cli.options import READING, Options, chosen
from bagmix.datasets.dataset import Dataset
from bagmix.datasets.load import load_dataset
from bagmix.io.models.checkpoint import Checkpoint
from bagmix.runtime.config import config_context
from bagmix.utils.guard import Output, claimed
from bagmix.workflows.training import identity_of


@dataclass
class Run:
    options: Options
    datasets: list[Dataset] = field(default_factory=list)

    def read(self, path: Path | Sequence[Path], **keywords: Any) -> Dataset:
        self.datasets.append(load_dataset(path, **chosen(READING, self.options), **keywords))
        return self.datasets[-1]

    def say_what_was_read(self) -> None:
        for dataset in self.datasets:
            for line in dataset._lines():
                say(line)


@contextmanager
def running(options: Options, outputs: Sequence[Output] = (), inputs: Sequence[object] = ()) -> Iterator[Run]:
    """`inputs` are all that the command is told to read, or None. Unusable files are listed at the end."""
    run = Run(options)
    named = [
        Path(str(each))
        for each in (*inputs, options.get("stop_words"), options.get("seed_words"))
        if each not in (None, "english", "none")
    ]
    config = config_context(progress=sys.stderr.isatty(), threads=options["threads"], client=options.get("scheduler"))
    try:
        with claimed(outputs, named), config:
            yield run
    finally:
        if skipped := [fault for dataset in run.datasets for fault in dataset._skipped]:
            say(f"Left out {len(skipped)} unusable file{'s' * (len(skipped) > 1)}:")
            for fault in skipped:
                say(f"  {fault}")


@contextmanager
def checkpointing(output: Path, dataset: Dataset, settings: Options, resume: bool) -> Iterator[Checkpoint]:
    checkpoint = Checkpoint(output, {**settings, "data": identity_of(dataset)}, resume)
    if resume and checkpoint.found:
        say(f"Going on from {checkpoint.folder}")
    elif resume:
        say("There is no checkpoint, so this starts from the beginning")
    elif checkpoint.found:
        say(f"Starting again, without the earlier checkpoint in {checkpoint.folder}; --resume would have used it")
    with checkpoint:
        yield checkpoint
