"""The file of rejected lines."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import polars as pl

from logkin.base.errors import LogkinError
from logkin.engines import open_engine
from logkin.engines.scratch import Scratch
from logkin.files.output import Output, Rows
from logkin.files.output_formats import FORMATS

SCHEMA = pl.Schema({"file": pl.String, "line": pl.Int64, "reason": pl.String, "text": pl.String})


class StrictError(LogkinError):
    """A line was rejected under --strict."""


@dataclass(frozen=True)
class RejectsFile:
    """The file of `--rejects`. Its lines wait on disk until the job ends."""

    names: pl.Series  # of the logs
    anonymize: bool
    disk: Scratch
    saved: list[Callable[[], pl.DataFrame]] = field(default_factory=list)

    def add(self, rejects: pl.DataFrame) -> None:
        text = pl.lit(None, pl.String) if self.anonymize else pl.col("text")
        self.saved.append(self.disk.put(rejects.select(self.names.gather(rejects["log"]), "line", "reason", text=text)))


@contextmanager
def rejects_file(path: str, names: Sequence[str], inputs: Sequence[str], *, anonymize: bool) -> Iterator[RejectsFile]:
    """Collect rejected lines, and write them if the job ends well or stops at one."""
    output = Output(path) if Output(path).kind in FORMATS else Output(path, format="tsv")
    output.check(inputs)
    with closing(Scratch()) as disk, open_engine() as engine:
        file = RejectsFile(pl.Series("file", names, pl.String), anonymize, disk)
        rows = Rows.of(engine.items(load() for load in file.saved), SCHEMA)
        try:
            yield file
        except StrictError:
            output.deliver(rows)
            raise
        output.deliver(rows)
