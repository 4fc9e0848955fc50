"""bagmix encode"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bagmix.cli import options as shared
from bagmix.cli.console import say


def encode(
    context: Context,
    model: shared.Model,
    paths: shared.Inputs,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            parser=shared.output_file,
            metavar="FILE",
            help="NAME.npy, which gets NAME.paths.csv beside it, or NAME.csv.",
        ),
    ],
    resume: shared.Resume = False,
    text_column: shared.TextColumn = None,
    bag_column: shared.BagColumn = None,
    label_column: shared.LabelColumn = None,
    encoding: shared.Encoding = "utf-8",
    zero_based: shared.ZeroBased = None,
    threads: shared.Threads = None,
    scheduler: shared.Scheduler = None,
    cache: shared.Cache = None,
    skip_unreadable: shared.SkipUnreadable = False,
) -> None:
    """Write a vector for each file: the output of the step before the classifier."""
    from bagmix.cli.models import encoder_of, inputs_for, load_pipeline, reader_for
    from bagmix.cli.running import checkpoint_for, running
    from bagmix.features.cache import file_digest
    from bagmix.io.vector_file import vector_outputs, write_vectors

    pipeline = load_pipeline(model, cache)
    encoder = encoder_of(pipeline, model)
    outputs = vector_outputs(output)
    with running(context.params, outputs) as skipped:
        reader, kind = reader_for(pipeline, model, paths[0], context.params)
        examples = inputs_for(pipeline, paths, reader, kind, skipped)
        with checkpoint_for(output, examples, paths, {"model": file_digest(model)}, resume) as checkpoint:
            length = write_vectors(
                output, checkpoint.folder / "rows", encoder.transform, examples.items, examples.names
            )
        files = ", and their paths to ".join(str(each.path) for each in outputs)
        say(f"Wrote {len(examples.names):,} vectors of length {length:,} to {files}")
