"""The options that several commands share."""

import errno
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bagmix.cli.wildcards import expanded

Options = Mapping[str, Any]


def _text(help: str, metavar: str = "NAME") -> Any:
    return Annotated[str | None, Option(metavar=metavar, help=help)]


def _number(kind: Any, help: str) -> Any:
    return Annotated[kind | None, Option(help=help)]


def output_file(name: str) -> Path:
    """A `Path` forgets the slash that makes a name a folder's."""
    if os.path.basename(name) in ("", "."):
        raise OSError(errno.EISDIR, "Is a folder, not a file", name)
    return Path(name)


Data = Annotated[
    Path,
    Argument(
        help="A folder with one folder a class, of pictures, texts or descriptor files; a table; or a corpus.",
        show_default=False,
    ),
]
Model = Annotated[Path, Argument(help="A file written by train, or by cluster --model.", show_default=False)]
Inputs = Annotated[
    list[Path], Argument(help="Files, folders to search, tables or corpora.", show_default=False, callback=expanded)
]
Labels = Annotated[Path | None, Option(help="A table of ids, labels and perhaps groups; or one label on each line.")]
Vocabulary = Annotated[Path | None, Option(help="A corpus's words, one a line. They are saved with the model.")]
Method = Annotated[
    str | None,
    Option(
        help="best (the default), fisher-svm, vlad-svm, bow-svm, ph-svm-sp, agmm-sp, agmm or gmm. "
        "On word counts: flat, clda, slda, medlda, ts-lda, ts-clda, ts-slda, lda-svm, "
        "css-lda (the default for a corpus or text), bow-vec, lda-vec or css-lda-vec. "
        "With no labels, for encode: bow, fisher, vlad, supervector or lda."
    ),
]
Seed = Annotated[int, Option(min=0, max=2**31, help="Seeds every random choice.")]
Threads = Annotated[int | None, Option(min=1, max=1024, help="By default, all that the machine allows.")]
Resume = Annotated[bool, Option("--resume", help="Go on from where the same command was stopped.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]

# The keywords of `recipe`.
RECIPE = {
    "target": _text(
        "What to predict: classes, number or tags. By default classes, or a number if labels are continuous."
    ),
    "features": _text(
        "sift (the default), sift-plain, sift-keypoints, orb, dct, a Hugging Face vision model's name or folder, "
        "descriptors or text."
    ),
    "components": _number(int, "Mixture components or visual words."),
    "topics": _number(int, "Topics; for css-LDA, of each class."),
    "alpha": _number(float, "The Dirichlet prior on topic proportions."),
    "topic_source": _text("For clda and slda: joint, or unsupervised to learn topics without the labels."),
    "levels": _number(int, "Levels of the spatial pyramid."),
    "pooling": _text("average, max or count."),
    "kernel": _text("The SVM's: linear, hellinger or intersection."),
    "max_side": _number(int, "Shrink larger pictures to this many pixels; 512 by default."),
    "min_df": _number(float, "Drop words that are in fewer texts: a number, or a share. By default 2 to 5 texts."),
    "max_df": _number(float, "Drop words that are in more texts: a share up to 1, or a number. By default 0.5."),
    "language": _text("Whose stop list to use, such as de. By default, the lists that fit the texts."),
    "stop_words": _text("Words to drop from texts in place of those lists: english, none, or a file with one a line."),
    "passage_words": _number(int, "For lda: fit long texts as passages of this many words; 200 by default."),
    "seed_words": _text("For lda: a file with a line for each named topic, such as 'space: nasa orbit'.", "FILE"),
}
# The keywords of `load_dataset`.
READING = {
    "text_column": _text("A table's column of texts: its heading, or its number from 0.", "COLUMN"),
    "bag_column": _text("A long table's column that names each row's bag.", "COLUMN"),
    "label_column": _text("The column of labels.", "COLUMN"),
    "id_column": _text("The column that names each example.", "COLUMN"),
    "group_column": _text("The column of groups, such as patients, which no split divides.", "COLUMN"),
    "ignore": Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out. It may be repeated.")],
    "encoding": _text("Of all text files, such as cp1252 or utf-16. By default the model's, or UTF-8."),
    "zero_based": Annotated[
        bool | None, Option("--zero-based/--one-based", help="Whether an svmlight file's word ids count from 0 or 1.")
    ],
    "skip_unreadable": Annotated[
        bool | None, Option("--skip-unreadable", help="Leave out unusable files and rows, and say which.")
    ],
}
RUNNING = {
    "threads": Threads,
    "scheduler": _text("A Dask scheduler whose workers see the same files.", "ADDRESS"),
    "cache": Annotated[
        Path | None, Option(metavar="DIR", resolve_path=True, help="Keep each picture's descriptors here.")
    ],
}


def with_options(*groups: Options) -> Callable[[Any], Any]:
    """Declares, for Typer, the keywords that a command takes as `**options`. Each is None by default."""

    def declared(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for group in groups
            for name, annotation in group.items()
        ]
        command.__signature__ = inspect.Signature([*own, *shared])
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
        return command

    return declared


def chosen(group: Options, options: Options) -> dict[str, Any]:
    return {name: options[name] for name in group}


def output_option(metavar: str, help: str, *flags: str) -> Any:
    return Option(*flags, parser=output_file, metavar=metavar, help=help)
