"""Turns the bytes of a user's file into text."""

import codecs
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pu_keras.data.tables.packing import TableFile
from pu_keras.utils import progress
from pu_keras.utils.errors import PUError

MAX_LINE = 10_000_000
READ_BYTES = 2**20

_NAME_IT = (
    "Save it as UTF-8, or name its encoding, as in --encoding cp1251 (encoding='cp1251' in Python)."
)


def find_encoding(sample: bytes, source: str, advice: str = _NAME_IT) -> str:
    """Which of UTF-8, UTF-16, UTF-32 and Windows-1252 some whole lines are in."""
    from charset_normalizer import from_bytes

    # Tables look messy to the library, so it may refuse no encoding for its looks. Nearly any
    # bytes then pass for UTF-16 without a mark, and any UTF-8 for Windows-1252.
    wide = sample.count(0) > len(sample) / 16
    choices = ["utf_16_le", "utf_16_be", "utf_32"] if wide else ["utf_8", "cp1252"]
    matches = from_bytes(
        sample, cp_isolation=[*choices, "utf_16"], threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise PUError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252. {advice}")
    if match.encoding == "cp1252" and (word := re.search(r"\w{0,20}[^\0-~]\w{0,20}", str(match))):
        progress.say(
            f"{source} is not UTF-8, so it is read as Windows-1252, in which it holds {word[0]!r}. "
            f"Is that garbled? {advice}"
        )
    return match.encoding


def decode_text(data: bytes, source: str) -> str:
    """The text of a whole file, without a byte order mark.

    >>> decode_text("Köln".encode("utf-16"), "note.txt")
    'Köln'
    """
    return data.decode(find_encoding(data, source, "Save it as UTF-8.")).removeprefix("\ufeff")


@dataclass
class TextFile:
    """A text file, and its encoding once that is named or found."""

    file: TableFile
    encoding: str | None

    def __str__(self) -> str:
        return str(self.file)

    def pieces(self) -> Iterator[bytes]:
        """Yields the text as UTF-8. The first piece that is not plain ASCII shows the encoding."""
        decoder, read = None, 0
        with self.file.open() as file:
            while (piece := file.read(READ_BYTES)) or decoder:
                if self.encoding is None and (b"\0" in piece or not piece.isascii()):
                    piece += b"" if b"\0" in piece else file.readline(MAX_LINE)
                    self.encoding = find_encoding(piece, str(self))
                text = piece
                if self.encoding is not None:
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    try:
                        text = decoder.decode(piece, final=not piece).encode()
                    except UnicodeError as error:
                        raise PUError(
                            f"{self}, line {self._line_of(read + getattr(error, 'start', 0))}: "
                            f"the text is not valid {self.encoding}. {_NAME_IT}"
                        ) from None
                if not piece:
                    return
                yield text if read else text.removeprefix(codecs.BOM_UTF8)
                read += len(piece)

    def _line_of(self, place: int) -> int:
        with self.file.open() as file:
            sizes = (min(READ_BYTES, place - start) for start in range(0, place, READ_BYTES))
            return 1 + sum(file.read(size).count(b"\n") for size in sizes)

    def blocks(self, size: int = 0) -> Iterator[bytes]:
        """Yields whole lines, at least `size` bytes at a time. The last one gets a line end."""
        parts: list[bytes] = []
        rest, read = b"", 0
        for piece in self.pieces():
            end = max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)) + 1
            parts += [rest, piece[:end]] if end else []
            rest, read = piece[end:] if end else rest + piece, read + len(piece)
            if len(rest) >= MAX_LINE and len(rest.decode()) >= MAX_LINE:
                raise PUError(
                    f"{self}, line {self._line_of(read)}: a line must be under {MAX_LINE:,} "
                    "characters."
                )
            if parts and sum(map(len, parts)) >= size:
                yield b"".join(parts)
                parts = []
        if parts or rest:
            yield b"".join([*parts, rest, b"\n" * bool(rest)])

    def lines(self) -> Iterator[bytes]:
        """Yields the lines with their ends."""
        for block in self.blocks():
            yield from block.splitlines(keepends=True)
