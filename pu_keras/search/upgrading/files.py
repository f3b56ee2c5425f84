"""Finds the training files of a folder that doesn't hold its rows: an old or a private one."""

from pathlib import Path
from typing import Any, NamedTuple

from pu_keras.data.inputs.kind import is_path
from pu_keras.data.provenance import POSITIVE_IDS, Provenance
from pu_keras.data.pudata import PUData
from pu_keras.data.sources import listed
from pu_keras.utils.errors import PUError

_ROLES = {
    "rows": "the input with the unlabeled rows",
    "unlabeled": "the input with the unlabeled rows",
    "positive": "that with the positives",
    "negative": "that with the negatives",
    POSITIVE_IDS: "the file of the positives' ids",
}


class TrainingFiles(NamedTuple):
    """Each input by its role, or None if it isn't at hand; and the given sources that are none."""

    provenance: Provenance
    sources: dict[str, Any]
    others: list[Any]
    moved_only: bool

    @classmethod
    def find(
        cls, provenance: Provenance, given: Any = None, moved_only: bool = False
    ) -> "TrainingFiles":
        """A `given` source takes the place of the file with its name, or else the first place left.

        That of the unlabeled rows is the first. With `moved_only`, only a lacking file has a place.
        """
        first = "unlabeled" if "unlabeled" in provenance.files else "rows"
        paths: dict[str, Any] = {first: None} | provenance.files
        if not isinstance(ids := provenance.options.get(POSITIVE_IDS, []), list):
            paths[POSITIVE_IDS] = ids
        others = listed(given)
        for source in (each for each in others if is_path(each) and not Path(each).exists()):
            raise PUError(f"{source} does not exist.")
        sources = {role: p if p and Path(p).exists() else None for role, p in paths.items()}
        free = [role for role in sources if not (moved_only and sources[role])]
        if not provenance.files and provenance.scenario == "case-control" and len(others) > 1:
            sources, free = {}, ["unlabeled", "positive", "negative"]
        for by_name in (True, False):
            for role in [*free]:
                name = Path(paths.get(role) or "").name
                fitting = [
                    i
                    for i, s in enumerate(others)
                    if not by_name or (is_path(s) and Path(s).name == name)
                ]
                if fitting:
                    sources[role] = others.pop(fitting[0])
                    free.remove(role)
        return cls(provenance, sources, others, moved_only)

    @property
    def lacking(self) -> list[str]:
        return [role for role, source in self.sources.items() if source is None]

    def read(self, id_column: str | None = None) -> PUData:
        """Reads the inputs that are at hand, and without their labels if those aren't."""
        sources, options = dict(self.sources), dict(self.provenance.options)
        if next(iter(sources.values())) is None:
            raise self.needed()
        if POSITIVE_IDS in sources:
            options[POSITIVE_IDS] = sources.pop(POSITIVE_IDS)
        if "label" not in options:  # these then spelled labels that were given beside the rows
            options = {
                k: v for k, v in options.items() if k not in ("positive_value", "negative_value")
            }
        options |= {"id": id_column} if id_column else {}
        return PUData.read_any(sources, self.provenance.scenario, **options)

    def needed(self) -> PUError:
        gone = [path for role in self.lacking if (path := self.provenance.files.get(role))]
        start = (
            f"{' and '.join(gone)} can't be found"
            if gone
            else "This classifier doesn't know its training files"
        )
        asked = self.lacking if self.moved_only and self.lacking else [*self.sources]
        roles = ", then ".join(_ROLES.get(role, "the next one") for role in asked)
        return PUError(
            f"{start}. Give {roles} as --data{', one each' * (len(asked) > 1)} (`data` in "
            "Python, which takes the PUData too)."
        )
