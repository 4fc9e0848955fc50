"""What the user said about the files, which every loader is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bagmix.data.schema import Schema


@dataclass(frozen=True)
class Reading:
    """The keywords of `load_dataset`."""

    labels: Path | None = None
    bag_column: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    group_column: str | None = None
    target: str | None = None
    ignore: Sequence[str] = ()
    encoding: str = "utf-8"
    zero_based: bool | None = None
    skip_unreadable: bool = False
    trained: Schema = field(default_factory=Schema)  # how a model's training examples were read
    width: int | None = None  # the columns or words that the model takes

    def may_be_blank(self, role: str) -> bool:
        """An example need not have any tag."""
        return role == "label" and self.target == "tags"
