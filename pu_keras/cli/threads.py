"""Reads a command's input while its model loads."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

Item = TypeVar("Item")

CHUNKS_AHEAD = 6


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
