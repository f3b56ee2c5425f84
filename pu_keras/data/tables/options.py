"""What a user can say about a table, where detection is not enough."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from pu_keras.data.tables.cells import cell_text, trim
from pu_keras.utils.errors import PUError

KINDS = ("number", "boolean", "date", "category", "text", "ignore")


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. Whatever is None is detected.

    Attributes:
        kinds: How to read a column, by name: one of `KINDS`. It brings a left-out column in too.
        keep: Columns to copy, as text, to the output.
        header: Whether the table has a row of column names.
        separator: The character between cells. "tab" and "space" work too.
        decimal: "." or ",", which settles numbers such as 1,234.
        date_order: "dmy" or "mdy" for dates such as 01/02/2024, or "ymd" for 24/02/01.
        encoding: The encoding of a text file.
        sheet: The sheet of a workbook.
        text: Whether training uses every column of free text.
        infinite: "missing" reads infinite numbers as missing. Otherwise they are refused.
        missing_value: A further value, or several, to read as missing.
        markers: Whether a number that plainly marks no data, such as −9999, is read as missing.
    """

    kinds: Mapping[str, str] = field(default_factory=dict)
    keep: Sequence[str] = ()
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    text: bool = False
    infinite: str | None = None
    missing_value: Any = ()
    markers: bool = True

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "TableOptions":
        """From a public function's keyword arguments."""
        for name in options:
            _check("An option for reading a table", name, [each.name for each in fields(cls)])
        return cls(**options)

    def __post_init__(self) -> None:
        if not isinstance(self.kinds, Mapping):
            raise PUError(f"`kinds` must map column names to kinds. Received: {self.kinds!r}")
        for name, kind in self.kinds.items():
            _check(f"The kind of column {name!r} (--column, `kinds` in Python)", kind, KINDS)
        _check("--header (`header` in Python)", self.header, (True, False, None))
        _check("--text (`text` in Python)", self.text, (True, False))
        _check("--decimal (`decimal` in Python)", self.decimal, (".", ",", None))
        _check(
            "--date-order (`date_order` in Python)", self.date_order, ("dmy", "mdy", "ymd", None)
        )
        _check("--infinite (`infinite` in Python)", self.infinite, ("missing", None))
        _check("--markers (`markers` in Python)", self.markers, (True, False))
        given = tuple(trim(cell_text(value)) for value in as_list(self.missing_value))
        object.__setattr__(self, "missing_value", given)
        if isinstance(self.keep, str):
            object.__setattr__(self, "keep", (self.keep,))
        if self.separator is not None:
            mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator, self.separator)
            if not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n':
                raise PUError(
                    "--separator (`separator` in Python) must be 'tab', 'space' or one character "
                    f"other than a quote or a line end. Received: {self.separator!r}"
                )
            object.__setattr__(self, "separator", mark)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, TypeError, ValueError):
                raise PUError(
                    "--encoding (`encoding` in Python) must name a text encoding, such as "
                    f"'cp1251'. Received: {self.encoding!r}"
                ) from None


def as_list(value: Any) -> list[Any]:
    """The values of an argument that takes none, one or several."""
    if value is None:
        return []
    several = isinstance(value, list | tuple | set | frozenset) or np.ndim(value) > 0
    return list(value) if several else [value]


def spell(option: str, value: str) -> str:
    """An option with its value, as a message gives it: for the command line and for Python."""
    return f"--{option.replace('_', '-')} {_word(value)} ({option}={value!r} in Python)"


def spell_kind(names: str | Mapping[str, str], kind: str = "") -> str:
    """The override of one column's kind, or of several, for the command line and for Python."""
    kinds = {names: kind} if isinstance(names, str) else dict(names)
    flags = " ".join(f"--column {_word(f'{name}={kind}')}" for name, kind in kinds.items())
    return f"{flags} (kinds={kinds!r} in Python)"


def _word(text: str) -> str:
    """A word for a shell. Double quotes work in every shell, but not around every sign."""
    if all(c.isalnum() or c in "_-=" for c in text):
        return text
    return shlex.quote(text) if set(text) & set('"$`\\!') else f'"{text}"'


def _check(subject: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        listed = ", ".join(repr(choice) for choice in choices if choice is not None)
        raise PUError(f"{subject} must be one of {listed}. Received: {value!r}")
