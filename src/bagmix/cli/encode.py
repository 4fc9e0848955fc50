"""bagmix encode"""

from pathlib import Path
from typing import Annotated

from typer import Option

from bagmix.cli import options as shared
from bagmix.cli.console import say


def encode(
    model: shared.Model,
    paths: shared.Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The .npy file to write. NAME.paths.csv goes beside it.")],
    threads: shared.Threads = None,
    skip_unreadable: shared.SkipUnreadable = False,
) -> None:
    """Write a vector for each file: the output of the step before the classifier."""
    from bagmix.bag_lists import takes_bags
    from bagmix.cli.models import inputs_for, load_pipeline
    from bagmix.cli.running import running
    from bagmix.io.atomic import check_writable
    from bagmix.io.vector_file import names_file, write_vectors

    pipeline = load_pipeline(model)
    encoder = pipeline[:-1] if hasattr(pipeline, "classes_") else pipeline
    if encoder is not pipeline and takes_bags(pipeline[-1]):
        raise ValueError(
            f"{model}: this model classifies bags directly and makes no vectors; train one with --method fisher, say"
        )
    check_writable(output)
    check_writable(names_file(output))
    with running(threads, skip_unreadable) as skipped:
        examples = inputs_for(pipeline, paths, skipped)
        length = write_vectors(output, encoder.transform, examples.items, examples.names)
        say(
            f"Wrote {len(examples.names):,} vectors of length {length:,} to {output}, and their paths to {names_file(output)}"
        )
