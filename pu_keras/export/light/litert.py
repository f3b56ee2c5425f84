"""Runs a TFLite file of a scorer."""

import threading

import numpy as np

from pu_keras.data.inputs import raw
from pu_keras.data.inputs.raw import Raw
from pu_keras.utils.errors import PUError
from pu_keras.utils.limits import cores


class LiteRT:
    """The scorer whose file has the `content`. It takes one batch at a time, on all cores."""

    def __init__(self, content: bytes):
        from ai_edge_litert.interpreter import Interpreter

        self.content, self._lock = content, threading.Lock()
        self._run = Interpreter(model_content=content, num_threads=cores()).get_signature_runner()

    def __call__(self, rows: Raw) -> np.ndarray:
        try:
            with self._lock:
                (scores,) = self._run(**raw.named(raw.each(np.ascontiguousarray, rows))).values()
        except RuntimeError as error:  # such as an index past an embedding
            cause = str(error).partition("Node number")[0].strip() or error
            raise PUError(f"The network refuses the input: {cause}") from None
        return scores

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return LiteRT, (self.content,)
