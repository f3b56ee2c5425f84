"""Where training rows came from, and how they were read."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pu_keras.data.inputs.kind import Sources, is_path

POSITIVE_IDS = "positive_ids"


@dataclass(frozen=True)
class Provenance:
    """What a `PUData`, and the classifier that is trained on it, remember of their input.

    Nothing reads rows through it once they are in a model folder. It keeps outputs from replacing
    an input, and says how to read the same files again for a folder that holds no rows.

    Attributes:
        files: The path of each input by its role, if all were files. A private folder keeps the
            roles, with None for each path.
        options: The options that they were read with, as JSON.
        scenario: "case-control" or "single-sample", as the rows were read.
        digest: A checksum of the rows that a classifier was trained on.
        verdicts: How many of those had a verdict or were known negatives.
        warnings: The reader's warnings, which quote cells.
        search: When the search that it was trained in began, or "" if that isn't known.
    """

    files: dict[str, str | None] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    scenario: str | None = None
    digest: str = ""
    verdicts: int = 0
    warnings: tuple[str, ...] = ()
    search: str = ""

    @classmethod
    def of(cls, sources: Sources, options: dict[str, Any], scenario: str) -> "Provenance":
        """Describes the `sources` and the `options` that they are read with."""
        files: dict[str, str | None] = {}
        if all(map(is_path, sources.values())):
            files = {role: str(Path(source).absolute()) for role, source in sources.items()}
        options = {name: value for name, value in options.items() if value is not None}
        if is_path(options.get(POSITIVE_IDS)):
            options[POSITIVE_IDS] = Path(options[POSITIVE_IDS]).absolute()
        return cls(files, json.loads(json.dumps(options, default=_as_json)), scenario)

    @property
    def paths(self) -> list[Path]:
        """The files and folders that were read."""
        known = [*self.files.values(), self.options.get(POSITIVE_IDS)]
        return [Path(path) for path in known if isinstance(path, str)]

    def anonymous(self) -> "Provenance":
        """A copy without any path, list of ids or quoted cell."""
        options = self.options | ({POSITIVE_IDS: None} if POSITIVE_IDS in self.options else {})
        return replace(self, files=dict.fromkeys(self.files), options=options, warnings=())


def _as_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if hasattr(value, "__iter__") else str(value)
