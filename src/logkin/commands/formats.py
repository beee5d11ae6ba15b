"""`formats`: the known formats, or how each file would be read."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any, Unpack, overload

import polars as pl

from logkin.base.notices import excerpt, inert, plural
from logkin.columns import own_column
from logkin.columns.privacy import hide
from logkin.detection.detect import detect
from logkin.detection.diagnosis import explain
from logkin.files.archives import unpack
from logkin.files.blocks import blocks, open_stream
from logkin.files.cells import with_text_times
from logkin.files.output import deliver_frame
from logkin.files.sources import find_sources
from logkin.files.targets import new_file
from logkin.hits import concat
from logkin.hits.arrays import numbered
from logkin.log_formats.builtin import ENTRIES
from logkin.log_formats.format import OWN
from logkin.log_formats.wrappers import WRAPPERS
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import PathLike, Paths, listed
from logkin.parsing.account import total
from logkin.parsing.log import Log
from logkin.parsing.parse import MAX_LINE, ParseOptions
from logkin.parsing.reader import Request, read_block
from logkin.parsing.schema import PARSED
from logkin.parsing.tasks import Block, LogLines, framed
from logkin.pipeline.options import Options
from logkin.pipeline.tables import describe_parquet

FILES = pl.Schema(
    {
        "file": pl.String(),
        "format": pl.String(),
        "sampled": pl.Int64(),
        "share": pl.Float64(),
        "fields": pl.List(pl.String),
        "values": pl.List(pl.String),
        "problem": pl.String(),
        "log_format": pl.String(),
    }
)


@overload
def formats(*logs: Paths, output: None = None, **options: Unpack[keywords.Formats]) -> pl.DataFrame: ...
@overload
def formats(*logs: Paths, output: PathLike, **options: Unpack[keywords.Formats]) -> None: ...
@public(keywords.Formats)
def formats(*logs: Paths, anonymize: bool = False, **options: Any) -> pl.DataFrame | None:
    """The built-in formats and wrappers, or with logs a row for each file.

    That row has the file's format, the share of the sampled lines that are read, and the fields and values of the
    first request, or else the problem. An inferred layout comes as `log_format`.
    """
    settings = Options.of(options)
    parsing, output = settings.parsing, settings.output
    if not (paths := listed(logs)):
        rows = [(name, "format", entry["about"]) for name, entry in ENTRIES.items()]
        rows += [(wrapper.name, "wrapper", wrapper.about) for wrapper in WRAPPERS]
        return deliver_frame(pl.DataFrame(rows, ["name", "kind", "about"], orient="row"), output)
    sources = find_sources(paths)
    output.check(source.path for source in sources)
    with ExitStack() as stack:
        sources, parquets = unpack(sources, stack)
        described = [_describe(log, parsing, anonymize) for log in detect(sources, parsing, stack)]
        files = pl.DataFrame(
            [*described, *(describe_parquet(one, parsing, anonymize, stack) for one in parquets)], FILES
        )
    if not output.output or output.kind != "table":
        return deliver_frame(files, output)
    with new_file(output.output) as file:
        file.write("\n".join(line for row in files.iter_rows(named=True) for line in _lines(row)).encode())
    return None


def _describe(log: Log, parsing: ParseOptions, anonymize: bool) -> dict[str, Any]:
    if not log.dialect:
        problem = "It is empty." if log.is_empty else explain(log, parsing, anonymize=anonymize)
        return {"file": log.source.name, "problem": problem}
    columns = [*(name for name in PARSED if name != "logs_agent"), *(OWN + name for name in log.extras)]
    with ExitStack() as stack:
        stream = log.opened[0] if log.opened else stack.enter_context(open_stream(log.source, parsing.encoding))
        head = islice(log.opened[1] if log.opened else blocks(stream, MAX_LINE), 3)
        pieces = (Block(dialect, (LogLines(0, data, 0),)) for dialect, data in framed(log, head))
        reads = [read_block(Request(tuple(columns)), block) for block in pieces]
    hits, account = concat([hits for hits, _ in reads]), total(account for _, account in reads)
    sampled = account.kept + account.rejected
    first = hide(hits.take(numbered(min(len(hits), 1))).trimmed(), columns if anonymize else ()).frame()
    zone = log.clock.start
    values = with_text_times(first, zone, None).cast(pl.String).row(0, named=True) if len(first) else {}
    names = {OWN + name: own_column(name) for name in log.extras}
    values = {names.get(name, name): value for name, value in values.items() if value is not None}
    others = [name for name in account.formats if name != log.dialect.format.name]
    return {
        "file": log.source.name,
        "format": ", ".join([log.dialect.name, *others]),
        "sampled": sampled,
        "share": len(hits) / max(sampled, 1),
        "fields": list(values),
        "values": list(values.values()),
        "log_format": log.dialect.format.inferred or None,
    }


def _lines(file: dict[str, Any]) -> Iterator[str]:
    if file["problem"]:
        yield f"{inert(file['file'])}: not read"
        yield from (f"  {inert(line)}" for line in file["problem"].split("\n"))
    else:
        share = f"{file['share']:.1%}".replace(".0%", "%")
        yield f"{inert(file['file'])}: {file['format']}, reads {share} of {plural(file['sampled'], 'sampled line')}"
        if file["log_format"]:
            yield f"  --log-format {inert(shlex.quote(file['log_format']))}"
        width = max(map(len, file["fields"]), default=0)
        for name, value in zip(file["fields"], file["values"], strict=True):
            yield f"  {inert(name):{width}}  {excerpt(value)}"
    yield ""
