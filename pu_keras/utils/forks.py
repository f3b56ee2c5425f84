"""Keeps polars from hanging in a forked process."""

import os
from functools import cache

from pu_keras.utils.errors import PUError


@cache
def _first_reader() -> int:
    """The id of the process that first read a table. A forked child inherits the answer."""
    return os.getpid()


def check_not_forked() -> None:
    """Refuses to read a table in a child that was forked after its parent had read one.

    A fork doesn't copy the threads of polars, so the child would wait for them for ever.
    """
    if _first_reader() != os.getpid():
        raise PUError(
            "This process was forked from one that had already read a table, and polars would "
            'hang in it. Start it with multiprocessing.get_context("spawn"), or fork before the '
            "first table is read."
        )
