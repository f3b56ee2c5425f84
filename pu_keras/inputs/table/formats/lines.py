"""Reads a text file of any encoding as UTF-8, by lines or by blocks."""

import codecs
import re
from collections.abc import Generator, Iterator

from pu_keras.errors import PUError
from pu_keras.inputs.decoding import NAME_ENCODING, find_encoding
from pu_keras.inputs.table.formats.packing import TableFile
from pu_keras.inputs.table.limits import MAX_LINE

_READ = 2**20
_LINE_END = re.compile(rb"\r\n?|\n")


class TextFile:
    """A text file, and its encoding once that is named or found."""

    def __init__(self, file: TableFile, encoding: str | None):
        self.file, self.encoding = file, encoding

    def __str__(self) -> str:
        return str(self.file)

    def blocks(self) -> Generator[bytes]:
        """Yields the text as UTF-8. The first block that is not plain ASCII shows the encoding."""
        decoder = None
        with self.file.open() as file:
            while block := file.read(_READ):
                if self.encoding is None and block.isascii() and b"\0" not in block:
                    yield block
                    continue
                if self.encoding is None:
                    block += b"" if b"\0" in block else file.readline(MAX_LINE)
                    self.encoding = find_encoding(block, str(self))
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                yield decoder.decode(block).encode()
            if decoder:
                decoder.decode(b"", final=True)


class Cursor:
    """A place in a text file, from which it is read on.

    Attributes:
        line: The number of the next line, from 1.
    """

    def __init__(self, text: TextFile):
        self._text, self.source, self.line = text, str(text), 1
        self._blocks, self._buffer, self._start = text.blocks(), b"", 0

    def close(self) -> None:
        """Closes the file."""
        self._blocks.close()

    def peek(self, size: float) -> bytes:
        """Returns at least `size` of the next bytes, or all that are left, without moving on."""
        self._fill(size)
        return self._buffer[self._start :]

    def skip(self, size: int, lines: int) -> None:
        """Moves on by `size` bytes, which are `lines` whole lines."""
        self._start += size
        self.line += lines

    def lines(self) -> Iterator[str]:
        """Yields the next lines with their ends. A byte order mark may begin any of them."""
        while True:
            found = _LINE_END.search(self._buffer, self._start)
            end = found.end() if found else len(self._buffer)
            size = end - self._start
            if end == len(self._buffer) and size < 4 * MAX_LINE and self._fill(2 * size + 1):
                continue
            if not size:
                return
            line = self._buffer[self._start : end].decode(errors="replace")
            if len(line) >= MAX_LINE:
                raise PUError(
                    f"{self.source}, line {self.line}: a line must be under {MAX_LINE:,} "
                    "characters."
                )
            self.skip(size, 1)
            yield line.removeprefix("\ufeff")

    def _fill(self, size: float) -> bool:
        """Reads on until `size` bytes are at hand. Returns whether any were added."""
        before = at_hand = len(self._buffer) - self._start
        added = []
        try:
            while at_hand < size and (block := next(self._blocks, None)) is not None:
                added.append(block)
                at_hand += len(block)
        except UnicodeError as error:
            good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            ahead = sum(part.count(b"\n") for part in (self._buffer[self._start :], *added, good))
            raise PUError(
                f"{self.source}, line {self.line + ahead}: the text is not valid "
                f"{self._text.encoding}. {NAME_ENCODING}"
            ) from None
        if added:
            self._buffer, self._start = b"".join([self._buffer[self._start :], *added]), 0
        return at_hand > before
