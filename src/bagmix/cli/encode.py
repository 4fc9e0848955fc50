"""bagmix encode"""

from pathlib import Path
from typing import Annotated, Any

from bagmix.cli import options as shared
from bagmix.cli.console import say

_OUTPUT = shared.output_option("FILE", "NAME.npy, which gets NAME.paths.csv beside it, or NAME.csv.", "--output", "-o")


@shared.with_options(shared.READING, shared.RUNNING)
def encode(
    model: shared.Model,
    paths: shared.Inputs,
    output: Annotated[Path, _OUTPUT],
    resume: shared.Resume = False,
    **options: Any,
) -> None:
    """Write a vector for each file: the output of the step before the classifier."""
    from bagmix.cli.running import checkpointing, running
    from bagmix.features.cache import file_digest
    from bagmix.io.vector_file import vector_outputs, write_vectors
    from bagmix.workflows.applying import encoder_of, load_pipeline

    pipeline = load_pipeline(model, options["cache"])
    encoder = encoder_of(pipeline)
    outputs = vector_outputs(output)
    with running(options, outputs, [model, *paths]) as run:
        dataset = run.read(paths, model=pipeline)
        run.say_what_was_read()
        with checkpointing(output, dataset, {"model": file_digest(model)}, resume) as checkpoint:
            length = write_vectors(output, checkpoint.folder / "rows", encoder.transform, dataset.items, dataset._names)
        files = ", and their paths to ".join(str(each.path) for each in outputs)
        say(f"Wrote {len(dataset):,} vectors of length {length:,} to {files}")
