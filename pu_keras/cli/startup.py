"""Shortens the seconds that a command spends before its work begins."""

import gc
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pu_keras.inputs.spec import InputSpec

Item = TypeVar("Item")

LARGE_PACKAGES = ("tensorflow", "keras", "lightgbm")
UNUSED_EXTRAS = ("matplotlib", "pandas", "sklearn")
"""The large packages import these if they can, for features that no command uses."""
CHUNKS_AHEAD = 6

_loading: set[int] = set()
"""The threads that are loading a large package."""


def quicken_imports() -> None:
    """Halves the time that the large packages take to import, whenever that happens.

    While one of them loads, the extras seem absent to it, and the garbage collector rests. The
    collector never searches the objects that it leaves. All that affects the whole process, so it
    is for commands alone.
    """
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if threading.get_ident() in _loading:
            if name in UNUSED_EXTRAS:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return None
        spec = PathFinder.find_spec(name) if name in LARGE_PACKAGES else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        _loading.add(threading.get_ident())
        gc.disable()
        try:
            super().exec_module(module)
        finally:
            _loading.discard(threading.get_ident())
            gc.freeze()
            gc.enable()


def keep_operations_whole(spec: "InputSpec") -> None:
    """Keeps TensorFlow from splitting small operations on columns among threads.

    That doubles their cost, and learners and batches already run side by side. It has an effect
    only before TensorFlow starts.
    """
    if all(len(shape) == 1 and dtype != "string" for shape, dtype in spec.tensors.values()):
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


def read_ahead(chunks: Iterator[Item]) -> Iterator[Item]:
    """The same chunks, from a thread that starts reading at once and stays a few ahead."""
    pool, context = ThreadPoolExecutor(1), copy_context()

    def request() -> Future[Any]:
        return pool.submit(lambda: context.run(next, chunks, None))

    def results(pending: deque[Future[Any]]) -> Iterator[Item]:
        try:
            while (chunk := pending.popleft().result()) is not None:
                pending.append(request())
                yield chunk
        finally:
            pool.shutdown(cancel_futures=True)

    return results(deque(request() for _ in range(CHUNKS_AHEAD)))
