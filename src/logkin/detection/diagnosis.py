"""Why a file cannot be read, and what to do about it."""

import codecs
import re
import shlex
from bisect import bisect_left

import polars as pl

from logkin.base.notices import excerpt
from logkin.base.text import decode_lines
from logkin.detection.inference.tables import LOWEST_HEADER, header_line, titles
from logkin.detection.votes import is_ftp
from logkin.log_formats import patterns
from logkin.log_formats.format import Field, Format
from logkin.parsing.log import MORE_THAN_DIRECTIVES, Log
from logkin.parsing.parse import MAX_LINE, ParseOptions, tidy

FEWEST_TOKENS = 6
OTHER_FILES = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "is in UTF-32. Pass --encoding utf-32.",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is in UTF-16. Pass --encoding utf-16.",
    (b"PK\x03\x04",): "is a workbook or another office document. Save its rows as CSV.",
    (b"[\n", b"[\r", b"[{"): "is one JSON array. Write one record a line, for example with `jq -c '.[]'`.",
}


def explain(log: Log, parsing: ParseOptions, *, anonymize: bool = False) -> str:
    """The error for a log that no format fits."""
    name = log.source.name
    for starts, message in OTHER_FILES.items():
        if log.head.startswith(starts):
            return f"{name} {message}"
    lines = tidy(decode_lines(log.head))
    number = lines.str.contains(MORE_THAN_DIRECTIVES).arg_max() or 0
    number = max(number, header_line(lines.head(LOWEST_HEADER).to_list()))
    line = lines[number]
    if line[1:8:2] == "\0" * 4:
        return f"{name} looks like UTF-16. Pass --encoding utf-16-le or --encoding utf-16-be."
    if not line or len(line.encode()) > MAX_LINE - 8:
        return f"{name} is no access log: it starts with a line of only NULs, or longer than the limit of 1 MiB."
    if "\r" in line:
        return f"{name} ends its lines with a bare CR. Convert them to LF, for example with `tr '\\r' '\\n'`."
    if not parsing.log_format and pl.select(is_ftp(pl.lit(lines))).item():
        return f"{name} is an FTP server's log, not a web server's. To read it anyway, pass --log-format common."
    if column := log.unreadable:
        value = "a value" if anonymize else repr(excerpt(column.value, 60))
        return (
            f"no known log format fits {name}: its column {column.title!r} has {value}, which {column.problem}.\n"
            "Export the column as the server logged it, or give it another title to keep it as text."
        )
    if log.doubt:
        choices = "\n".join(f"  --log-format {shlex.quote(one)}" for one in log.doubt.formats)
        return f"the lines of {name} do not show {log.doubt.question}. Pass the one of these that is right:\n{choices}"
    shown = "" if anonymize else f" Line {number + 1} is:\n  {excerpt(line)}{where_it_stops(line, parsing)}"
    if parsing.log_format:
        remedy = "Correct it, or leave it out to have the layout inferred."
        return f"--log-format does not fit {name}.{shown}\n{remedy}"
    remedy = "If it is an access log, pass the server's own format string with --log-format, or see `logkin formats`."
    if b"#Fields:" in log.head:
        remedy = "Its #Fields lack a date, a time, a URL or a status, so it is no web access log."
    elif line.startswith("{") or titles(line):
        remedy = f"Its {'records' if line.startswith('{') else 'rows'} need a time, a URL, and a status or an agent."
    return f"no known log format fits {name}, and no layout could be inferred.{shown}\n{remedy}"


def where_it_stops(line: str, parsing: ParseOptions) -> str:
    """How far the closest format gets in a line, as a further line of a message. Empty if none comes close."""
    stops = [(*_stop(line, format), format) for format in parsing.formats if not format.json_signs]
    if not stops:
        return "\nIt lacks the keys of that JSON format."
    if not parsing.log_format:  # any word passes for a field, so only a format that gets to its time is close
        close = [stop for stop in stops if any(map(_is_time, stop[2].layout[: stop[0]])) and stop[0] > FEWEST_TOKENS]
        if line.startswith("{") or (not close and re.search("[,;\t].*[,;\t]", line)):  # JSON, or a table
            return ""
        stops = close or [stop for stop in stops if stop[2].name == "combined"]
    pieces, position, format = max(stops, key=lambda stop: (stop[1], stop[2].name == "combined"))
    token = format.layout[pieces] if pieces < len(format.layout) else None
    if isinstance(token, Field):
        wanted = f"the {token.name or token.role or 'next'} field".replace("_", " ", token.name == "")
    else:
        wanted = "the end of the line" if token is None else repr(token)
    found = repr(excerpt(line[position:], 30)) if line[position:] else "the end of the line"
    subject = "It" if parsing.log_format else f"The closest format, {format.name},"
    return f"\n{subject} stops at character {position + 1}: it expects {wanted}, not {found}."


def _is_time(token: str | Field) -> bool:
    return isinstance(token, Field) and token.role in ("time", "time_part")


def _stop(line: str, format: Format) -> tuple[int, int]:
    """How many tokens fit, and how many characters they take."""
    pieces, text = patterns.sign_pieces(format), pl.Series([line[:4096]])

    def taken(count: int) -> str | None:
        return text.str.extract(f"^({''.join(pieces[:count])})").item()  # type: ignore[no-any-return]

    count = bisect_left(range(len(pieces) + 1), True, key=lambda count: taken(count) is None) - 1
    return count, len(taken(count) or "")
