"""The lines of a followed log that a store has yet to take. They are its only copy if the log is truncated."""

from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

from logkin.engines.scratch import temporary_disk
from logkin.files.sources import Source

IN_MEMORY, MOST = 1 << 20, 32 << 20  # bytes. Past the first size, the lines wait in a temporary file


class UnstoredLines:
    def __init__(self, head: bytes) -> None:
        """The lines follow the directives in the log's `head`, which say what their fields are."""
        self._file = SpooledTemporaryFile(IN_MEMORY, prefix="logkin-")  # noqa: SIM115
        self.add(b"".join(line + b"\n" for line in head.split(b"\n")[:-1] if line.startswith(b"#")))

    def add(self, lines: bytes) -> None:
        if self._file.tell() < MOST:
            with temporary_disk():
                self._file.write(lines)

    def as_source(self, path: str, stack: ExitStack) -> Source:
        """The lines as a file, which stays open until the stack closes."""
        with temporary_disk():
            descriptor = stack.enter_context(self._file).fileno()
            self._file.flush()
        return Source(path, self._file.tell(), False, path, identity=object(), descriptor=descriptor, is_bounded=True)

    def close(self) -> None:
        self._file.close()
