"""What a server counts, and its check of recent requests, in Prometheus's format."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily

from pu_keras.classifier.checking import InputCheck
from pu_keras.classifier.core import Core
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.kind import Chunk
from pu_keras.data.inputs.raw import Raw

if TYPE_CHECKING:
    from pu_keras.serving.model import Version

RECENT_ROWS, RECENT_BYTES, ROWS_OF_A_REQUEST = 2000, 2**25, 200
SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Recent:
    """A sample of the rows of the latest requests. It stays in memory."""

    def __init__(self, classifier: Core):
        self._classifier, self._lock = classifier, threading.Lock()
        self._parts: deque[tuple[Raw, np.ndarray, int]] = deque()
        self.rows = self._bytes = 0

    def add(self, rows: Raw, probability: np.ndarray, size: int) -> None:
        """`size` is that of the request, in bytes."""
        if len(probability) > ROWS_OF_A_REQUEST:
            some = np.linspace(0, len(probability) - 1, ROWS_OF_A_REQUEST).astype(int)
            size = size * ROWS_OF_A_REQUEST // len(probability)
            rows, probability = raw.pick(rows, some), probability[some]
        size += sum(array.nbytes for array in raw.named(rows).values())
        with self._lock:
            self._parts.append((rows, probability, size))
            self.rows, self._bytes = self.rows + len(probability), self._bytes + size
            while len(self._parts) > 1 and (self.rows > RECENT_ROWS or self._bytes > RECENT_BYTES):
                _, oldest, size = self._parts.popleft()
                self.rows, self._bytes = self.rows - len(oldest), self._bytes - size

    def check(self) -> InputCheck:
        with self._lock:
            parts = list(self._parts)
        check = InputCheck(self._classifier, "the requests")
        if parts:
            rows, probabilities, _ = zip(*parts, strict=True)
            check.add(Chunk(raw.join(rows), {}), np.concatenate(probabilities))
        return check


class Metrics:
    """Those of one server, whose `version` in service may change."""

    def __init__(self, version: Callable[[], "Version"]):
        self._version, self._registry = version, CollectorRegistry()
        own: dict[str, Any] = {"namespace": "pu_keras", "registry": self._registry}
        self.requests = Counter("requests", "Requests to predict.", ["status"], **own)
        self.rows = Counter("rows", "Rows that were scored.", **own)
        self.flagged = Counter("flagged_rows", "Rows that were called positive.", **own)
        self.seconds = Histogram("request_seconds", "Time to answer.", buckets=SECONDS, **own)
        self._registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The gauges, which are worked out when they are asked for. They name no value."""
        version = self._version()
        check, prior = version.recent.check(), version.classifier.prior
        changed, scores = check.column_changes(prior), check.score_findings(prior)
        gauges = {
            "model_version": ("The version in service.", version.number),
            "checked_rows": ("Recent rows that the check looks at.", version.recent.rows),
            "scores_changed": ("1 if their scores are unlike training's.", bool(scores)),
            "input_changed": ("1 if their scores or any column are.", bool(changed or scores)),
        }
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"pu_keras_{name}", meaning, value)
        meaning = "1 if the column is unlike the training data's."
        columns = GaugeMetricFamily("pu_keras_column_changed", meaning, labels=["column"])
        for column in check.columns:
            columns.add_metric([column.name], column.name in changed)
        yield columns
