"""The options that several commands share."""

import errno
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from bagmix.cli.wildcards import expanded

Data = Annotated[
    Path,
    Argument(
        help="A folder with one folder a class, of pictures, texts or descriptor files; a table; or a corpus.",
        show_default=False,
    ),
]
Model = Annotated[Path, Argument(help="A file written by train.", show_default=False)]
Inputs = Annotated[
    list[Path], Argument(help="Files, folders to search, tables or corpora.", show_default=False, callback=expanded)
]
Labels = Annotated[
    Path | None,
    Option(
        help="For a folder, a CSV table of path, label and perhaps group. For a corpus, one label a line, or a table."
    ),
]
Vocabulary = Annotated[Path | None, Option(help="A corpus's words, one a line. They are saved with the model.")]
Encoding = Annotated[
    str, Option(metavar="NAME", help="Of the texts, tables, corpora and vocabulary, such as cp1252 or utf-16.")
]
ZeroBased = Annotated[
    bool | None, Option("--zero-based/--one-based", help="Whether an svmlight file's word ids count from 0 or from 1.")
]
TextColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="A table's column of texts: its heading, or its number from 0.")
]
BagColumn = Annotated[str | None, Option(metavar="COLUMN", help="A long table's column that names each row's bag.")]
LabelColumn = Annotated[str | None, Option(metavar="COLUMN", help="The column of labels, in a table of texts or bags.")]
MinDf = Annotated[
    float | None, Option(help="Drop words that are in fewer texts: a number, or a share. By default 2 to 5 texts.")
]
MaxDf = Annotated[
    float | None, Option(help="Drop words that are in more texts: a share up to 1, or a number. By default 0.5.")
]
StopWords = Annotated[
    str | None, Option(help="Words to drop from texts: english (the default), none, or a file with one a line.")
]
Dimensions = Annotated[
    int | None, Option(help="Shorten an encoder's vectors to this length, at unit norm, by a partly whitened PCA.")
]
Method = Annotated[
    str | None,
    Option(
        help="agmm-sp (the default), agmm, gmm, bow-svm, ph-svm-sp, fisher-svm, vlad-svm or best. "
        "On word counts: flat, clda, slda, medlda, ts-lda, ts-clda, ts-slda, lda-svm, "
        "css-lda (the default for a corpus or text), bow-vec, lda-vec or css-lda-vec. "
        "With no labels, for encode: bow, fisher, vlad, supervector or lda."
    ),
]
Features = Annotated[
    str | None,
    Option(
        help="sift (the default), sift-plain, sift-keypoints, orb, dct, a Hugging Face vision model's name or folder, "
        "or text."
    ),
]
Components = Annotated[int | None, Option(help="Mixture components or visual words.")]
Topics = Annotated[int | None, Option(help="Topics; for css-LDA, of each class.")]
Alpha = Annotated[float | None, Option(help="The Dirichlet prior on topic proportions.")]
TopicSource = Annotated[
    str | None, Option(help="For clda and slda: joint, or unsupervised to learn topics without the labels.")
]
Levels = Annotated[int | None, Option(help="Levels of the spatial pyramid.")]
Pooling = Annotated[str | None, Option(help="average, max or count.")]
Kernel = Annotated[str | None, Option(help="The SVM's: linear, hellinger or intersection.")]
MaxSide = Annotated[int | None, Option(help="Shrink larger pictures to this many pixels; 512 by default.")]
Seed = Annotated[int, Option(min=0, max=2**31, help="Seeds every random choice.")]
Threads = Annotated[int | None, Option(min=1, max=1024, help="By default, all that the machine allows.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the same files.")]
Cache = Annotated[
    Path | None, Option(metavar="DIR", resolve_path=True, help="Keep each picture's descriptors here, for later runs.")
]
Resume = Annotated[bool, Option("--resume", help="Go on from where the same command was stopped.")]
SkipUnreadable = Annotated[
    bool, Option("--skip-unreadable", help="Leave out unusable files, and list them at the end.")
]

_READ = "model", "data", "labels", "vocabulary", "test", "test_labels"
_OF_THE_RECIPE = (
    "features",
    "components",
    "topics",
    "alpha",
    "topic_source",
    "levels",
    "pooling",
    "kernel",
    "dimensions",
    "max_side",
    "min_df",
    "max_df",
    "stop_words",
    "seed",
)


def recipe_options(context: Context) -> dict[str, object]:
    return {name: context.params.get(name) for name in _OF_THE_RECIPE}


def output_file(name: str) -> Path:
    """A `Path` forgets the slash that makes a name a folder's."""
    if os.path.basename(name) in ("", "."):
        raise OSError(errno.EISDIR, "Is a folder, not a file", name)
    return Path(name)


def named_inputs(options: Mapping[str, Any]) -> list[Path]:
    """All that a command is told to read. The model of --add-to is not here, since it may be extended in place."""
    names = [options.get(option) for option in _READ] + list(options.get("paths", ()))
    if options.get("stop_words") not in ("english", "none"):
        names.append(options.get("stop_words"))
    return [Path(name) for name in names if name is not None]


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
