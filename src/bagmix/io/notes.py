"""What `bagmix train` notes in a model file about its input, so that later commands read theirs in the same way."""

import json
import zipfile
from dataclasses import asdict, dataclass
from typing import Self

from bagmix.io.models.file import MANIFEST, write_model
from bagmix.utils.errors import UnreadableFile
from bagmix.utils.typing import FilePath


@dataclass(frozen=True)
class Notes:
    svmlight_first_id: int | None = None  # whether the corpus counted its words from 0 or from 1
    key_column: str | None = None  # the heading of a table's texts, or of its bags' names
    feature_columns: list[str] | None = None  # the headings of a table of bags' features
    svmlight_ids_are_columns: bool | None = None  # whatever a file's header says, as in format 1

    @classmethod
    def of_model(cls, path: FilePath) -> Self:
        """From a file that `load` has accepted."""
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
        if manifest["format_version"] == 1:
            return cls(svmlight_ids_are_columns=True)
        match [manifest.get(name) for name in ("svmlight_first_id", "key_column", "feature_columns")]:
            case [None | 0 | 1 as first_id, None | str() as key, None | list() as columns]:
                return cls(first_id, key, columns and list(map(str, columns)))
        raise UnreadableFile(path, "its svmlight_first_id, key_column or feature_columns is malformed")

    def save_with(self, model: object, path: FilePath) -> None:
        notes = {name: note for name, note in asdict(self).items() if note is not None}
        write_model(model, path, **notes)
