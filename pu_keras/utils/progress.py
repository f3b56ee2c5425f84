"""Messages and progress bars. Both go to standard error, and both can be switched off."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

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


def is_verbose() -> bool:
    """Whether messages are shown here."""
    return _verbose.get()


def say(message: str) -> None:
    """Tells the user something, without breaking a bar."""
    if _verbose.get():
        tqdm.write(message, file=sys.stderr)


class _Bar(tqdm):
    last_print_t: float

    def refresh(self, *args: Any, **kwargs: Any) -> None:
        """A message redraws every bar. One that hasn't shown yet would never end its line."""
        if not self.disable and self.n and time.time() >= self.start_t + self.delay:
            self.last_print_t = max(self.last_print_t, self.start_t + self.delay)
            super().refresh(*args, **kwargs)


def bar(description: str, total: int | None, unit: str = "row") -> tqdm:
    """A progress bar that shows only once the work has lasted a second."""
    return _Bar(
        desc=description,
        total=total,
        unit=unit,
        file=sys.stderr,
        disable=not _verbose.get(),
        delay=1,
        position=0,
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )
