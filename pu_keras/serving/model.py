"""The model that a server answers with, and how a retrained one takes its place."""

import json
import threading
import timeit
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pu_keras.classifier.classifier import Classifier
from pu_keras.classifier.manifest import MANIFEST, MODEL_FILES
from pu_keras.data.inputs.registry import kind_of
from pu_keras.serving import protocol
from pu_keras.serving.metrics import Recent
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

POLL_SECONDS = 0.5
QUICK_SECONDS, QUICK_BYTES = 0.005, 4096


class Version:
    """A loaded classifier that has answered some requests already, and so is warm."""

    def __init__(self, path: Path, number: int, custom_objects: dict[str, Any] | None):
        self.number = number
        self.classifier = Classifier.load(path, custom_objects=custom_objects)
        self.serving = kind_of(self.classifier.spec).serving(self.classifier.spec)
        self.example = self.serving.example_request(self.classifier.made_up_rows(2))
        self.recent = Recent(self.classifier)
        body = json.dumps(self.example).encode()
        self._seconds = min(timeit.repeat(lambda: self.predict(body), number=1, repeat=5))
        self.recent = Recent(self.classifier)  # without the example

    def is_quick(self, body: bytes) -> bool:
        """Whether handing the request to another thread would add much to its time."""
        plain = len(body) <= QUICK_BYTES and b"explain" not in body and b"b64" not in body
        return plain and self._seconds <= QUICK_SECONDS

    def predict(self, body: bytes) -> tuple[bytes, np.ndarray]:
        """The response to the request in `body`, and its predictions."""
        query = protocol.parse(body, self.serving)
        self.serving.check_limits(query.values)
        with progress.verbosity(False):  # the readers' messages quote cells
            rows = self.serving.read(query.values)
            probability, prediction = self.classifier.decide(self.classifier.scorer(rows))
            reasons = self.classifier._explain_raw(rows) if query.explain else {}
        if np.isnan(probability).any():
            row = int(np.isnan(probability).argmax()) + 1
            raise PUError(f"The network returns NaN for row {row}. Its numbers may be too large.")
        self.recent.add(rows, probability, len(body))
        outputs = {
            # Going through text gives a float32 its shortest spelling: 0.2, not 0.20000000298.
            "probability": probability.astype(str).astype(float).tolist(),
            "prediction": prediction.tolist(),
            **{name: list(values) for name, values in reasons.items()},
        }
        return json.dumps(protocol.predictions(outputs, query.by_row)).encode(), prediction


class Watcher:
    """Holds the newest sound version of a model folder. A request keeps the one it began with."""

    def __init__(self, path: Path, custom_objects: dict[str, Any] | None):
        self._path, self._custom_objects = path, custom_objects
        self._tried = self._state()
        self.current = Version(path, 1, custom_objects)

    def watch(self, stop: threading.Event) -> None:
        """Loads the folder each time that it has changed and come to rest, until `stop` is set."""
        before = self._tried
        while not stop.wait(POLL_SECONDS):
            now = self._state()
            if now == before != self._tried:
                self._tried = now
                self._reload()
            before = now

    def _reload(self) -> None:
        try:
            new = Version(self._path, self.current.number + 1, self._custom_objects)
        except Exception as error:  # whatever is wrong with the new one, the old one must go on
            progress.say(f"Warning: version {self.current.number} stays in service. {error}")
            return
        if self._state() == self._tried:  # otherwise it may be a mix of two models
            self.current = new
            progress.say(f"{self._path} has changed. Version {new.number} is now in service.")

    def _state(self) -> list[tuple[int, ...]]:
        """That of the model's own files. Those of a search change with every verdict."""
        found = []
        for name in (MANIFEST, *MODEL_FILES):
            with suppress(OSError):
                status = (self._path / name).stat()
                found.append((status.st_ino, status.st_size, status.st_mtime_ns))
        return [*found]
