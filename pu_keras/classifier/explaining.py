"""A classifier's reasons: which units of a row raise its score above that of ordinary rows."""

import numpy as np

from pu_keras.classifier import reasons
from pu_keras.classifier.core import Core
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.spec import Shown
from pu_keras.data.inputs.units import Units
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

ROWS_AT_ONCE = 256
FEWEST_OWN_REFERENCES = 4


class Explainer:
    """Explains the rows of one input.

    The ordinary rows are made up from the profile, so a private folder gives the same reasons as
    any other. A folder of format 1 has no profile. Its stored rows serve then, or else the input's.
    """

    def __init__(self, classifier: Core):
        self._classifier, self.spec = classifier, classifier.spec
        self._references: np.ndarray | None = None

    def has_reasons(self, rows: Raw) -> bool:
        """Whether rows like these have units."""
        return self.units(raw.pick(rows, slice(1)), like=rows) is not None

    def require_reasons(self, rows: Raw) -> None:
        if not self.has_reasons(rows):
            raise PUError(
                f"Reasons name columns or words, and this classifier reads {self.spec.layout()}, "
                "which have none. Leave out `explain`."
            )

    def units(self, rows: Raw, shown: list[Shown] | None = None, like: Raw = None) -> Units | None:
        """The units of `rows`, which are part of the input `like`."""
        if self._references is None:
            self._references = self._ordinary(rows if like is None else like)
        cells = [row.cells for row in shown] if shown else None
        return self.spec.units(rows, self._references, cells, self._score)

    def values(self, units: Units) -> np.ndarray:
        """The Shapley values of the score, of shape (rows, units)."""
        assert self._references is not None
        walks = min(len(self._references), units.most_walks)
        return reasons.shapley_values(self._score, units, walks)

    def reasons(self, rows: Raw, shown: list[Shown] | None = None) -> dict[str, np.ndarray]:
        """The columns `reason_1` to `reason_3`."""
        count = raw.count(rows)
        if count and self._references is None:
            self.require_reasons(rows)
        parts = [{name: np.empty(0, object) for name in reasons.REASONS}]
        with progress.bar("Explaining", count) as bar:
            for start in range(0, count, ROWS_AT_ONCE):
                some = slice(start, start + ROWS_AT_ONCE)
                units = self.units(raw.pick(rows, some), shown and shown[some])
                assert units is not None
                parts.append(reasons.strongest(self.values(units), units))
                bar.update(min(ROWS_AT_ONCE, count - start))
        return raw.join(parts)

    def _score(self, rows: Raw) -> np.ndarray:
        """The scorer's number, which doesn't saturate as the probability does."""
        return self._classifier.scorer(rows)

    def _ordinary(self, rows: Raw) -> np.ndarray:
        classifier = self._classifier
        columns, own = self.spec.features(rows)
        count = reasons.walk_count(len(columns))
        if not columns:
            return np.empty((reasons.FEWEST_WALKS, 0), np.float32)
        if classifier.profile is not None:
            return classifier.profile.references(columns, count)
        if classifier.rows is not None:
            own = self.spec.features(classifier.rows)[1]
        elif len(own) < FEWEST_OWN_REFERENCES:
            raise PUError(
                "This model folder keeps neither rows nor a profile, so reasons compare a row with "
                f"the others in the input. That takes at least {FEWEST_OWN_REFERENCES} rows. "
                f"Received: {len(own)}. Give more rows, or train again."
            )
        return own[np.linspace(0, len(own) - 1, count).astype(int)]
