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
    output: Annotated[Path, Option("--output", "-o", help="The .npy file to write. NAME.paths.csv goes beside it.")],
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
    from bagmix.cli.running import cache_folder, check_output, checkpoint_for, running
    from bagmix.features.cache import file_digest
    from bagmix.io.vector_file import names_file, write_vectors

    pipeline = load_pipeline(model, cache_folder(cache))
    encoder = encoder_of(pipeline, model)
    check_output(output, model, *paths)
    check_output(names_file(output))
    with running(threads, scheduler, skip_unreadable, [output, names_file(output)]) as skipped:
        reader, kind = reader_for(pipeline, model, paths[0], context.params)
        examples = inputs_for(pipeline, paths, reader, kind, skipped, leaving_out=output)
        with checkpoint_for(output, examples, paths, {"model": file_digest(model)}, resume) as checkpoint:
            length = write_vectors(
                output, checkpoint.folder / "rows", encoder.transform, examples.items, examples.names
            )
        say(
            f"Wrote {len(examples.names):,} vectors of length {length:,} to {output}, "
            f"and their paths to {names_file(output)}"
        )
