"""The default sentence encoder's vectors, for callers that import neither Keras nor TensorFlow."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pu_keras.data.inputs.text import choice
from pu_keras.utils import hub, progress

if TYPE_CHECKING:
    from pu_keras.data.inputs.text.bert import Bert


def sentence_vectors(
    documents: Sequence[str], stop: threading.Event | None = None, *, cached_only: bool = False
) -> np.ndarray | None:
    """The default sentence encoder's vector of each document, as float32 rows.

    Each vector is computed once and kept on disk, where training finds it too. Any thread may call
    this, and it prints nothing.

    Args:
        documents: The strings.
        stop: Once this is set, the call soon gives up. The vectors done by then stay in the cache.
        cached_only: Whether to give up at once, and use no network, unless every vector is cached.

    Returns:
        The vectors. It is None after giving up, without the `pretrained` extra, and where the
        default encoder is turned off by `PU_KERAS_SENTENCE_ENCODER=none`.

    Raises:
        PUError: If the encoder can't be downloaded or read.
    """
    name, stop = choice.DEFAULT, stop or threading.Event()
    if name == "none" or not hub.has_light_runtime():
        return None
    folder = hub.local_folder(name)
    if folder is None and not cached_only:
        folder = _downloaded(name, stop)
    if folder is None:
        return None
    with hub.loading(name):
        encoder = _encoder(folder, name in choice.IN_INT8)
    return encoder.cached(documents, lambda: cached_only or stop.is_set())


@lru_cache(maxsize=1)
def _encoder(folder: Path, int8: bool) -> "Bert":
    from pu_keras.data.inputs.text.bert import Bert

    return Bert.from_folder(folder, int8)


def _downloaded(name: str, stop: threading.Event) -> Path | None:
    """The encoder's folder, unless `stop` is set first. The hub's client can't be interrupted."""
    result: Future[Path] = Future()

    def download() -> None:
        try:
            with hub.loading(name), progress.verbosity(False):
                if (folder := hub.folder(name)) is None:
                    raise ValueError(f"it is no folder, and doesn't start with {hub.HUGGING_FACE}")
            result.set_result(folder)
        except hub.BackboneUnavailable as error:
            result.set_exception(error)

    threading.Thread(target=download, daemon=True).start()
    while not stop.is_set():
        if wait([result], timeout=0.1).done:
            return result.result()
    return None
