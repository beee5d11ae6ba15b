"""Several texts that can only be read forwards, such as compressed ones, as one file that can seek."""

import io
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Sequence

import numpy as np

from logkin.files.blocks import PIECE_SIZE


class JoinedText(io.RawIOBase):
    """Each of the `texts` is a function that gives its bytes from the start. Going back calls it again."""

    def __init__(self, texts: Sequence[Callable[[], Iterable[bytes]]]) -> None:
        self.line_counts: list[int] = []  # of the texts that have been read to their end
        self._texts, self._starts = texts, [0]
        self._chunks, self._unread, self._position = self._chunks_from(0), memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._unread = self._unread or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        self._position += size
        return size

    def seek(self, position: int, _whence: int = 0) -> int:
        number = bisect_right(self._starts, position) - 1
        if not self._starts[number] <= self._position <= position:
            self._chunks.close()
            self._chunks, self._unread, self._position = (
                self._chunks_from(number),
                memoryview(b""),
                self._starts[number],
            )
        while self._position < position and self.read(min(position - self._position, PIECE_SIZE)):
            continue
        return self._position

    def close(self) -> None:
        self._chunks.close()
        super().close()

    def _chunks_from(self, first: int) -> Generator[bytes, None, None]:
        for number in range(first, len(self._texts)):
            yield from self._again(number) if number < len(self.line_counts) else self._for_the_first_time(number)

    def _for_the_first_time(self, number: int) -> Iterable[bytes]:
        """A text gets a last newline if it has none."""
        size, lines, chunk = 0, 0, b"\n"
        for chunk in filter(None, self._texts[number]()):
            size, lines = size + len(chunk), lines + int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
            yield chunk
        ending = b"" if chunk.endswith(b"\n") else b"\n"
        self._starts.append(self._starts[-1] + size + len(ending))
        self.line_counts.append(lines + len(ending))
        yield from filter(None, [ending])

    def _again(self, number: int) -> Iterable[bytes]:
        """A text ends where it did at first, even if it has grown since."""
        left = self._starts[number + 1] - self._starts[number]
        for chunk in filter(None, self._texts[number]()) if left else ():
            if len(chunk) >= left:
                yield chunk[: left - 1] + b"\n"
                return
            left -= len(chunk)
            yield chunk
        yield from [b"\n"] if left else []
