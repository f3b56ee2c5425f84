"""The one way from raw rows to scores. It uses Keras only where nothing lighter can."""

import math
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pu_keras.classifier.manifest import PROGRAM, SCORER, TFLITE
from pu_keras.data.inputs import raw
from pu_keras.data.inputs.raw import Raw
from pu_keras.data.inputs.registry import kind_of
from pu_keras.data.inputs.spec import InputSpec
from pu_keras.data.pudata import PUData
from pu_keras.export.light.litert import LiteRT
from pu_keras.export.light.program import Program
from pu_keras.utils.errors import Diverged, PUError
from pu_keras.utils.limits import cores

if TYPE_CHECKING:
    import keras

BATCH_ROWS, BATCH_VALUES, BATCH_DOCUMENTS, BATCH_PICTURES = 4096, 2**18, 256, 64
CHECKED_ROWS, TOLERANCE = 32, 1e-4


class Scorer:
    """A Keras model from raw rows of `spec` to scores, and a lighter form of it if it has one.

    A lighter form is used only if it gives the model's scores on the `rows`, or on random ones.
    """

    def __init__(self, model: Any, spec: InputSpec, rows: Raw | None = None):
        self._model, self._spec, self._rows = model, spec, rows
        self._stored: tuple[bytes, dict[str, Any] | None, Path] | None = None

    @classmethod
    def read(cls, folder: Path, spec: InputSpec, rows: Raw | None, custom_objects: Any) -> "Scorer":
        scorer = cls(None, spec, rows)
        scorer._stored = (folder / SCORER).read_bytes(), custom_objects, folder
        if (folder / PROGRAM).exists():
            scorer.light = Program.read(folder / PROGRAM)
        elif (folder / TFLITE).exists():
            scorer.light = LiteRT((folder / TFLITE).read_bytes())
        else:
            scorer.model  # noqa: B018 (what can't be loaded is refused now)
        return scorer

    def write(self, folder: Path) -> None:
        if self._stored is None:
            self.model.save(folder / SCORER)
        else:
            (folder / SCORER).write_bytes(self._stored[0])
        check_no_lambda(_architecture(folder / SCORER))
        if isinstance(self.light, Program):
            self.light.write(folder / PROGRAM)
        elif light := self.light or self._converted:
            (folder / TFLITE).write_bytes(light.content)

    @property
    def custom_objects(self) -> dict[str, Any] | None:
        """Those that it was loaded with."""
        return self._stored and self._stored[1]

    @property
    def model(self) -> "keras.Model":
        if self._model is None and self._stored is not None:
            from pu_keras.data.inputs.encoding import keras_inputs

            keras_inputs(self._spec)  # which refuses text on a back end that has no strings
            self._model = _load(*self._stored)
        return self._model

    @cached_property
    def light(self) -> Program | LiteRT | None:
        from pu_keras.export.light.lowering import lowered

        program = lowered(self.model)
        return program if program and self._agrees(program) else None

    def __call__(self, rows: Raw) -> np.ndarray:
        """The score of each row."""
        run, step = self.light or self._traced, self._batch_rows
        starts = range(0, raw.count(rows), step)
        if len(starts) < 2:
            return np.ravel(run(rows)) if starts else np.empty(0, np.float32)
        batches = [raw.pick(rows, slice(i, i + step)) for i in starts]
        if step <= BATCH_PICTURES and not isinstance(run, Program):  # each keeps all cores busy
            return np.concatenate([*map(run, batches)]).ravel()
        with ThreadPoolExecutor(cores()) as pool, _libraries().limit(limits=1, user_api="blas"):
            return np.concatenate([*pool.map(run, batches)]).ravel()

    def __getstate__(self) -> dict[str, Any]:
        """Traced functions can't be copied."""
        return {name: value for name, value in vars(self).items() if name != "_traced"}

    @cached_property
    def _batch_rows(self) -> int:
        shapes, types = zip(*self._spec.tensors.values(), strict=True)
        most = BATCH_DOCUMENTS if "string" in types else BATCH_ROWS
        most = BATCH_PICTURES if any(len(shape) > 1 for shape in shapes) else most
        return int(np.clip(BATCH_VALUES // max(1, sum(map(math.prod, shapes))), 8, most))

    @cached_property
    def _traced(self) -> Callable[[Raw], np.ndarray]:
        from pu_keras.classifier.through_keras import runner

        return runner(self.model, self._spec)

    @cached_property
    def _converted(self) -> LiteRT | None:
        from pu_keras.classifier.through_keras import as_tflite

        if all(tensor.dtype != "string" for tensor in self._spec.tensors.values()):
            with suppress(PUError):
                light = LiteRT(as_tflite(self.model, self._spec))
                return light if self._agrees(light) else None
        return None

    def _agrees(self, light: Callable[[Raw], np.ndarray]) -> bool:
        from pu_keras.classifier.through_keras import exact_scores

        rows = self._rows
        if rows is None:
            rows = kind_of(self._spec).serving(self._spec).synthetic_rows(CHECKED_ROWS)
        rows = raw.pick(rows, slice(CHECKED_ROWS))
        expected = exact_scores(self.model, rows)
        found = np.append(light(rows), light(raw.pick(rows, slice(1))))
        return np.allclose(found, np.append(expected, expected[0]), TOLERANCE, TOLERANCE)


def check_no_lambda(architecture: str) -> None:
    """Refuses a network, given as JSON, that a model folder can't hold."""
    if '"__lambda__"' in architecture:
        raise PUError(
            "The network holds a Python lambda, which can't be loaded safely. Use a layer or "
            "a function with @keras.saving.register_keras_serializable in its place."
        )


def score(scorer: Scorer, chunks: Iterable[Raw]) -> np.ndarray:
    """The scorer's number for each row, which must be finite."""
    scores = np.concatenate([*map(scorer, chunks)])
    if not np.isfinite(scores).all():
        raise Diverged("The network returns NaN or infinity. Train it with a lower learning rate.")
    return scores


def scores_of(
    model: "keras.Model", data: PUData, positions: np.ndarray | None = None
) -> np.ndarray:
    """The same for a Keras scorer of `data`."""
    rows = data.raw(data.some_positions(CHECKED_ROWS))
    return score(Scorer(model, data.spec, rows), data.chunks(positions))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _load(content: bytes, custom_objects: dict[str, Any] | None, folder: Path) -> "keras.Model":
    import keras

    import pu_keras.classifier.layers  # noqa: F401
    from pu_keras.networks.copying import dtype_policy
    from pu_keras.networks.pretrained import import_keras_hub

    with tempfile.TemporaryDirectory() as scratch, dtype_policy("float32"):
        path = Path(scratch) / SCORER
        path.write_bytes(content)
        if '"keras_hub' in _architecture(path):
            import_keras_hub()
        try:
            return keras.saving.load_model(path, custom_objects, compile=False, safe_mode=True)
        except (TypeError, ValueError) as error:
            reason = str(error).rpartition("Exception encountered: ")[2].partition(". ")[0]
            raise PUError(
                f"The network in {folder} can't be rebuilt: {reason[:300]}. If it has layers of "
                "your own, load it in Python and pass them as `custom_objects`."
            ) from error


def _architecture(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        return archive.read("config.json").decode()
