"""A job's files and values, as parts that can be read side by side."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import polars as pl

from logkin.engines.dataset import Dataset, Engine
from logkin.files.contents import kind_of
from logkin.files.parquet import ParquetFile
from logkin.files.sources import Source
from logkin.friends.links import Links
from logkin.friends.name_codes import Part
from logkin.friends.objects import frame_links, object_links
from logkin.friends.plain import Words
from logkin.friends.portions import Stretch, Text, head_of, stretches

ROWS_AT_ONCE = 500_000
TASK_ROWS = 16 * ROWS_AT_ONCE

# A task goes through some of an input. It leaves the work on each part to a reader, which any thread can call.
Reader: TypeAlias = Callable[[], tuple[Links, Words | None]]
Task: TypeAlias = Callable[[], Iterator[Reader]]


@dataclass(frozen=True)
class Inputs:
    values: Sequence[Any]
    sources: Sequence[Source]
    encoding: str
    layout: str | None
    columns: Sequence[str]
    stack: ExitStack

    def parts(self, engine: Engine, whole_up_to: int) -> Dataset[Part]:
        """A text of up to so many bytes is one part."""
        tasks: list[list[Task]] = [[partial(_of_value, value, self.columns)] for value in self.values]
        tasks += [self._tasks(engine, source, whole_up_to) for source in self.sources]
        numbered = [(number, task) for number, some in enumerate(tasks) for task in some]
        return engine.expand(numbered, _readers).map(_part)

    def _tasks(self, engine: Engine, source: Source, whole_up_to: int) -> list[Task]:
        if kind_of(source) == "parquet":
            file = ParquetFile.of(source, self.stack)
            size = TASK_ROWS if file.is_in_place else max(file.rows, 1)
            ranges = [range(start, min(start + size, file.rows)) for start in range(0, file.rows, size)]
            return [partial(_of_parquet, file, rows, self.columns) for rows in ranges or [range(0)]]
        text = Text(source, self.encoding, self.layout, self.columns)
        if text.is_larger_than(whole_up_to) and (head := head_of(text)):
            return [partial(_of_stretch, one) for one in stretches(engine, text, head)]
        return [partial(_of_whole_text, text)]


def _readers(numbered: tuple[int, Task]) -> Iterator[tuple[int, Reader]]:
    number, task = numbered
    return ((number, reader) for reader in task())


def _part(numbered: tuple[int, Reader]) -> Part:
    number, read = numbered
    return Part(number, *read())


def _of_value(value: Any, columns: Sequence[str]) -> Iterator[Reader]:
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        frame = value.lazy().collect()
        for rows in frame.iter_slices(ROWS_AT_ONCE) if len(frame) else [frame]:
            yield partial(_of_rows, rows, columns, "the frame", "a frame")
    else:
        yield lambda: (object_links(value), None)


def _of_parquet(file: ParquetFile, rows: range, columns: Sequence[str]) -> Iterator[Reader]:
    for frame in file.read([pl.all()], rows, ROWS_AT_ONCE) if rows else [file.schema.to_frame()]:
        yield partial(_of_rows, frame, columns, file.contents.source.name, "Parquet")


def _of_rows(frame: pl.DataFrame, columns: Sequence[str], source: str, layout: str) -> tuple[Links, None]:
    return frame_links(frame, columns, source, layout), None


def _of_whole_text(text: Text) -> Iterator[Reader]:
    yield lambda: (text.all_links(), None)


def _of_stretch(stretch: Stretch) -> Iterator[Reader]:
    if not stretch.start:
        yield lambda: (stretch.head.links, None)
    yield from (portion.read for portion in stretch.portions())
