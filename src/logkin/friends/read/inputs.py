"""A job's files and values, as chunks that can be read side by side."""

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
from logkin.friends.read.chunks import GraphText
from logkin.friends.read.links import Layout, Links
from logkin.friends.read.name_codes import ChunkLinks
from logkin.friends.read.objects import frame_links, object_links
from logkin.friends.read.plain import Words

ROWS_AT_ONCE = 500_000
TASK_ROWS = 16 * ROWS_AT_ONCE

# A task goes through some of an input. It leaves the work on each chunk to a reader, which any thread can call.
ChunkReader: TypeAlias = Callable[[], tuple[Links, Words | None]]
GraphTask: TypeAlias = Callable[[], Iterator[ChunkReader]]


@dataclass(frozen=True)
class GraphInputs:
    values: Sequence[Any]
    sources: Sequence[Source]
    encoding: str
    layout: str | None
    columns: Sequence[str]
    stack: ExitStack

    def read(self, engine: Engine) -> Dataset[ChunkLinks]:
        tasks: list[list[GraphTask]] = [[partial(_of_value, value, self.columns)] for value in self.values]
        tasks += [self._tasks(engine, source) for source in self.sources]
        numbered = [(number, task) for number, some in enumerate(tasks) for task in some]
        return engine.expand(numbered, _readers).map(_read)

    def _tasks(self, engine: Engine, source: Source) -> list[GraphTask]:
        if kind_of(source) == "parquet":
            file = ParquetFile.of(source, self.stack)
            size = TASK_ROWS if file.is_in_place else max(file.rows, 1)
            ranges = [range(start, min(start + size, file.rows)) for start in range(0, file.rows, size)]
            return [partial(_of_parquet, file, rows, self.columns) for rows in ranges or [range(0)]]
        text = GraphText(source, self.encoding, self.layout, self.columns)
        if layout := text.sniff():
            return [partial(_of_chunks, one, layout) for one in text.ranges(engine)]
        return [partial(_of_whole_text, text)]


def _readers(numbered: tuple[int, GraphTask]) -> Iterator[tuple[int, ChunkReader]]:
    number, task = numbered
    return ((number, reader) for reader in task())


def _read(numbered: tuple[int, ChunkReader]) -> ChunkLinks:
    number, read = numbered
    return ChunkLinks(number, *read())


def _of_value(value: Any, columns: Sequence[str]) -> Iterator[ChunkReader]:
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        frame = value.lazy().collect()
        for rows in frame.iter_slices(ROWS_AT_ONCE) if len(frame) else [frame]:
            yield partial(_of_rows, rows, columns, "the frame", "a frame")
    else:
        yield lambda: (object_links(value), None)


def _of_parquet(file: ParquetFile, rows: range, columns: Sequence[str]) -> Iterator[ChunkReader]:
    for frame in file.read([pl.all()], rows, ROWS_AT_ONCE) if rows else [file.schema.to_frame()]:
        yield partial(_of_rows, frame, columns, file.contents.source.name, "Parquet")


def _of_rows(frame: pl.DataFrame, columns: Sequence[str], source: str, layout: str) -> tuple[Links, None]:
    return frame_links(frame, columns, source, layout), None


def _of_whole_text(text: GraphText) -> Iterator[ChunkReader]:
    yield lambda: (text.read_whole(), None)


def _of_chunks(text: GraphText, layout: Layout) -> Iterator[ChunkReader]:
    return (partial(chunk.read, layout) for chunk in text.chunks())
