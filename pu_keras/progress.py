"""Messages and progress bars. Both go to standard error, and both can be switched off."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_verbose: ContextVar[bool] = ContextVar("verbose", default=True)


@contextmanager
def verbosity(verbose: bool) -> Iterator[None]:
    """Silences messages and bars inside the block unless `verbose`."""
    token = _verbose.set(verbose and _verbose.get())
    try:
        yield
    finally:
        _verbose.reset(token)


def say(message: str) -> None:
    """Tells the user something, without breaking a bar."""
    if _verbose.get():
        tqdm.write(message, file=sys.stderr)


def bar(description: str, total: int | None, unit: str = "row") -> tqdm:
    """A progress bar that shows only once the work has lasted a second."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        file=sys.stderr,
        disable=not _verbose.get(),
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )
