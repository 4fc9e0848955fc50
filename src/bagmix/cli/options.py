"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    Path,
    Argument(help="A folder with one folder a class, of pictures or descriptor files.", show_default=False),
]
Model = Annotated[Path, Argument(help="A file written by train.", show_default=False)]
Inputs = Annotated[list[Path], Argument(help="Files, or folders to search.", show_default=False)]
Method = Annotated[
    str,
    Option(
        help="gmm, agmm, agmm-sp, bow-svm, ph-svm-sp, fisher-svm or vlad-svm. "
        "With no labels, for encode: bow, fisher, vlad or supervector."
    ),
]
Components = Annotated[int | None, Option(help="Mixture components or visual words.")]
Features = Annotated[
    str | None,
    Option(help="sift (the default), sift-plain, or a Hugging Face vision model's name or folder."),
]
Levels = Annotated[int | None, Option(help="Levels of the spatial pyramid.")]
Pooling = Annotated[str | None, Option(help="average, max or count.")]
Kernel = Annotated[str | None, Option(help="The SVM's: linear, hellinger or intersection.")]
MaxSide = Annotated[int | None, Option(help="Shrink larger pictures to this many pixels; 512 by default.")]
Seed = Annotated[int, Option(min=0, max=2**31, help="Seeds every random choice.")]
Threads = Annotated[int | None, Option(min=1, max=1024, help="By default, all that the machine allows.")]
SkipUnreadable = Annotated[
    bool, Option("--skip-unreadable", help="Leave out unusable files, and list them at the end.")
]


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
