"""How a command uses its threads."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pu_keras.inputs.spec import InputSpec

Item = TypeVar("Item")

CHUNKS_AHEAD = 6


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
