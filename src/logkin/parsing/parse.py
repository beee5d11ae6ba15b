"""The parser by regular expressions, for detection and for the lines that the scanner declines (see reader.py).

Every line ends up kept, rejected with a reason, or ignored. A line that the file's own format does not fit is tidied,
unwrapped, tried against the other formats and then read tolerantly.
What happens to a line never depends on its neighbours in the block.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import polars as pl

from logkin.addresses.networks import Networks, proxy_networks
from logkin.log_formats import labels, patterns
from logkin.log_formats.builtin import BUILTIN
from logkin.log_formats.custom import user_formats
from logkin.log_formats.format import OWN, Field, Format, find_field
from logkin.log_formats.json_lines import json_values, other_keys, too_deep
from logkin.log_formats.wrappers import WRAPPED, WRAPPERS, Wrapper, unwrap, without_colours
from logkin.parsing.convert import Conversion
from logkin.parsing.fields import wanted_fields
from logkin.parsing.missing_fields import Lacks, lacked_by
from logkin.parsing.schema import PARSED, schema_of
from logkin.times.zones import Zone

MAX_LINE = 1 << 20
LITTER = " \t\r\0\ufeff\x1a\xa0"
UNKNOWN = "fits no format"
NO_REQUEST = "no client's request"
REQUEST_START = r'\[[0-9]{2}/[A-Za-z]{3}/[0-9]{4}:[0-9:]{8} [+-][0-9]{4}\] "'
ANY_TIME = "[0-9]:[0-9]{2}|[0-9]{9}"
HAS_LABELS = rf"(?:^|[ \t\x22]){labels.KEY}="
LAST_RESORTS = tuple(BUILTIN[name] for name in ("combined", "vhost_combined", "s3", "alb", "elb", "envoy", "haproxy"))


@dataclass(frozen=True)
class ParseOptions:
    """The options that decide what a line means."""

    log_format: str | None = None
    log_tz: str | None = None
    trust_proxy: tuple[str, ...] = ()
    encoding: str = "utf-8"

    def check(self) -> None:
        """Wrong options fail before any file is touched."""
        _ = self.formats, self.zone, self.proxies

    @cached_property
    def formats(self) -> tuple[Format, ...]:
        return user_formats(self.log_format) if self.log_format else tuple(BUILTIN.values())

    @property
    def last_resorts(self) -> tuple[Format, ...]:
        """The formats to read a line tolerantly in, when no format fits it exactly."""
        return self.formats if self.log_format else LAST_RESORTS

    @cached_property
    def zone(self) -> Zone:
        return Zone.parse(self.log_tz) if self.log_tz else Zone()

    @property
    def proxies(self) -> Networks:
        return proxy_networks(self.trust_proxy)


@dataclass(frozen=True)
class Dialect:
    """How most lines of a file are read."""

    format: Format
    wrappers: tuple[Wrapper, ...] = ()
    logs_agents: bool = True
    unseen: Lacks = frozenset()  # what the format can have, and the file's head does not
    parsing: ParseOptions = ParseOptions()

    @property
    def lacks(self) -> Lacks:
        return lacked_by(self.format, self.unseen)

    @property
    def awaits_agents(self) -> bool:
        """Whether the server may begin to log agents at a later line."""
        return not self.logs_agents and self.format.agents_optional and bool(self.format.with_role("user_agent"))

    @property
    def name(self) -> str:
        return " in ".join([self.format.name, *(wrapper.name for wrapper in reversed(self.wrappers))])


@dataclass(frozen=True)
class Parsed:
    hits: pl.DataFrame  # with `_row`, the line's index, and `_offset`, the minutes that its time was written with
    rejects: pl.DataFrame  # `row`, `reason`
    formats: tuple[str, ...]


def tidy(lines: pl.Series, *, wrapped: bool = False) -> pl.Series:
    """The lines without what editors, terminals and rotation leave around a record. A fragment keeps its last space."""
    plain = without_colours(lines)
    return plain.str.strip_chars_start(LITTER) if wrapped else plain.str.strip_chars(LITTER)


def _unpasted(lines: pl.Series) -> pl.Series:
    """The lines without a web page's no-break spaces, or the comma after a record from a JSON array."""
    return lines.str.replace_all("\xa0", " ", literal=True).str.replace(r"^\[?(\{.*\})[,\]]$", "${1}")


def guess(lines: pl.Series, formats: Sequence[Format]) -> pl.Series:
    """For each line, the position of the first format that it fits, or null."""
    found = pl.Series([], dtype=pl.UInt32).clear(len(lines))
    left = pl.DataFrame({"written": lines, "respelled": patterns.respell(lines, "backslash")[0]}).with_row_index()
    for number, format in enumerate(formats):
        if left.is_empty():
            break
        signs = (r"^\{", *format.json_signs) if format.json_signs else (patterns.sign(format),)
        line = pl.col("respelled" if format.escaping in patterns.RESPELLED else "written")
        fits = left.select(pl.all_horizontal(line.str.contains(sign) for sign in signs)).to_series()
        if fits.any():
            found, left = found.scatter(left["index"].filter(fits), number), left.filter(~fits)
    return found


def parse(
    lines: pl.Series, dialect: Dialect, parsing: ParseOptions, columns: Sequence[str], *, unasked: int = 0
) -> Parsed:
    """The hits of these lines, in their order, with the parsed columns and formats' own fields that are named.

    Up to `unasked` other fields that the lines have are columns too.
    """
    reader = _Reader(lines, dialect, parsing, columns, unasked)
    reader.read_usual()
    if len(reader.left):
        reader.read_others()
    hits = pl.concat(reader.hits, how="diagonal")
    hits = hits if hits["_row"].is_sorted() else hits.sort("_row")
    return Parsed(hits, pl.concat(reader.rejects).sort("row"), tuple(reader.formats))


class _Reader:
    def __init__(
        self, lines: pl.Series, dialect: Dialect, parsing: ParseOptions, columns: Sequence[str], unasked: int
    ) -> None:
        self.lines, self.dialect, self.parsing, self.columns = lines, dialect, parsing, list(columns)
        self.room = unasked  # for fields that were not asked for
        self.hits = [pl.DataFrame(schema={"_row": pl.UInt32, "_offset": pl.Int32, **schema_of(columns)})]
        self.rejects = [pl.DataFrame(schema={"row": pl.UInt32, "reason": pl.String})]
        self.formats: dict[str, None] = {}
        self.left = lines.to_frame("line").with_row_index("row").with_columns(reason=pl.lit(None, pl.String))

    def read_usual(self) -> None:
        self._reject(self.lines.str.len_bytes() > MAX_LINE, "longer than 1 MiB")
        if self.dialect.wrappers:
            self._change(unwrap(tidy(self.left["line"], wrapped=True), self.dialect.wrappers))
        if self.dialect.format.may_have_colours:
            self._change(without_colours(self.left["line"]))
        self._attempt(self.dialect.format)

    def read_others(self) -> None:
        line = pl.col("line")
        self._change(tidy(self.left["line"]))
        only_nuls = (self.left["line"] == "") & self.lines.gather(self.left["row"]).str.contains("\0", literal=True)
        self._reject(only_nuls, "NUL bytes")
        for unwrapping in (False, True):
            if unwrapping:
                self._change(_unpasted(tidy(unwrap(self.left["line"], WRAPPERS))))
            self.left = self.left.filter((line != "") & ~line.str.starts_with("#"))
            self._read_own_format()
            formats = list(dict.fromkeys([self.dialect.format, *self.parsing.formats]))
            readable = self.left.filter(line.str.contains(_anything(tuple(formats), self.parsing.last_resorts)))
            if readable.is_empty():
                continue
            exact = readable.filter(line.str.contains(_anything(tuple(formats), None)))
            guessed = exact.select("row", number=guess(exact["line"], formats))
            for number in guessed["number"].drop_nulls().unique().sort():
                self._attempt(formats[number], guessed.filter(number=number)["row"])
            self._reject(self.left["line"].str.count_matches(REQUEST_START) > 1, "two records on one line")
            for format in dict.fromkeys([self.dialect.format, *self.parsing.last_resorts]):
                # Read tolerantly, a wrapper's prefix would pass for a host or a client.
                may_be_wrapped = not unwrapping and format != self.dialect.format
                rows = self.left.filter(~line.str.contains(WRAPPED))["row"] if may_be_wrapped else None
                for pattern in () if format.json_signs else patterns.tolerant(format):
                    self._attempt(format, rows, pattern)
            if self.left.is_empty():
                return
        self._reject(self.left["line"].str.starts_with("{") & too_deep(self.left["line"]), "JSON nested too deeply")
        self._reject(self.left["line"].str.contains("\0", literal=True), "NUL bytes")
        self.rejects.append(self.left.select("row", pl.col("reason").fill_null(UNKNOWN)))

    def _read_own_format(self) -> None:
        """Try the log's own format first. If it was inferred, a built-in one would misread these lines."""
        format, line = self.dialect.format, pl.col("line")
        if format.json_signs:
            return
        if format.has_titles:
            self.left = self.left.filter(line.str.contains(ANY_TIME) | ~line.str.contains(patterns.exact(format)))
        if format.inferred:
            self._attempt(format)
        if len(rows := self.left.filter(line.str.contains(HAS_LABELS))["row"]):
            self._attempt(format, rows, by_keys=True)
        for pattern in patterns.tolerant(format) if format.inferred else ():
            self._attempt(format, self.left.filter(line.str.count_matches(REQUEST_START) < 2)["row"], pattern)

    def _change(self, lines: pl.Series) -> None:
        self.left = self.left.with_columns(line=lines)

    def _reject(self, which: pl.Series, reason: str) -> None:
        if which.any():
            self.rejects.append(self.left.filter(which).select("row", reason=pl.lit(reason)))
            self.left = self.left.filter(~which)

    def _add_fields(self, format: Format, lines: pl.Series, *, by_keys: bool) -> None:
        if by_keys:
            known = labels.by_keys(format, _own_fields(self.columns))
            found = labels.other_labels(patterns.respell(lines, format.escaping)[0], known)
            names = [*unasked_fields(format, self.columns), *found.head(self.room)][: self.room]
        elif format.json_signs:
            found = other_keys(lines, known_keys(format, self.columns))["key"].unique(maintain_order=True)
            names = found.head(self.room).to_list()
        else:
            names = unasked_fields(format, self.columns)[: self.room]
        self.columns += [OWN + name for name in names]
        self.room -= len(names)

    def _attempt(
        self, format: Format, rows: pl.Series | None = None, pattern: str | None = None, *, by_keys: bool = False
    ) -> None:
        """Keep the lines left that the format reads, and note for the others why it did not."""
        tried = self.left if rows is None else self.left.filter(pl.col("row").is_in(rows.implode()))
        if tried.is_empty():
            return
        if self.room:
            self._add_fields(format, tried["line"], by_keys=by_keys)
        format = labels.by_keys(format, _own_fields(self.columns)) if by_keys else with_json_keys(format, self.columns)
        raw = _raw_fields(tried, format, wanted_fields(format, self.columns), pattern, by_keys=by_keys)
        if raw.is_empty():
            return
        hit = Conversion(raw, format, self.parsing.zone, self.parsing.proxies, self.dialect.logs_agents)
        if format.request_fields and (is_other := hit.is_no_request()).any():
            self._reject(self.left["row"].is_in(raw["row"].filter(is_other).implode()), NO_REQUEST)
            raw = raw.filter(~is_other)
            hit = replace(hit, raw=raw)
        place = [raw["row"].alias("_row"), hit.clock["offset"].cast(pl.Int32).alias("_offset")]
        hits = pl.DataFrame([*place, *map(hit.column, self.columns)])
        if faults := {reason: lines for reason, lines in hit.faults().items() if lines.any()}:
            reason = pl.coalesce(pl.when(lines).then(pl.lit(reason)) for reason, lines in faults.items())
            reasons = raw.select("row", reason=reason)
            hits = hits.filter(reasons["reason"].is_null())
            self.left = self.left.update(reasons.drop_nulls(), on="row").sort("row")
        if len(hits):
            self.hits.append(hits)
            self.formats[format.name] = None
        is_done = len(hits) == len(self.left)
        self.left = self.left.clear() if is_done else self.left.filter(~pl.col("row").is_in(hits["_row"].implode()))


@lru_cache(maxsize=64)
def _anything(formats: tuple[Format, ...], last_resorts: tuple[Format, ...] | None) -> str:
    """One pattern for the lines that are worth trying format by format. It spares a log's noise all those tries.

    Without `last_resorts`, it is for the lines that may fit a format exactly.
    """
    signs = [
        r"^\{.*" + one.json_signs[0].join(("(?:", ")")) if one.json_signs else patterns.sign(one) for one in formats
    ]
    tolerant = (
        patterns.tolerant(one) for one in ((formats[0], *last_resorts) if last_resorts else ()) if not one.json_signs
    )
    choices = [*signs, *(pattern for some in tolerant for pattern in some), r'\\"']
    return re.sub(r"\(\?P<f\d+>", "(?:", "|".join(choices))


def _own_fields(columns: Sequence[str]) -> list[str]:
    return [name.removeprefix(OWN) for name in columns if name not in PARSED]


def known_keys(format: Format, columns: Sequence[str]) -> set[str]:
    """The JSON keys that one of these columns stands for."""
    return {*format.json_keys, *_own_fields(columns)}


def unasked_fields(format: Format, columns: Sequence[str]) -> list[str]:
    """A text format's own fields that none of these columns stands for."""
    return [] if format.json_signs else [name for name in format.extras if not find_field(name, _own_fields(columns))]


def with_json_keys(format: Format, columns: Sequence[str]) -> Format:
    """A JSON format with a field for each other key that is asked for."""
    if not format.json_signs:
        return format
    return replace(format, layout=(*format.layout, *map(Field, _own_fields(columns))))


def _raw_fields(
    lines: pl.DataFrame, format: Format, wanted: list[int], pattern: str | None, *, by_keys: bool
) -> pl.DataFrame:
    """`row` and the wanted fields, as written, of the lines that have the format's structure."""
    if format.json_signs:
        is_record = pl.all_horizontal(pl.col("line").str.contains(sign) for sign in format.json_signs)
        lines = lines.filter(is_record)
        paths = {f"f{index}": (*format.fields[index].inside, format.fields[index].name) for index in wanted}
        lists = [(*field.inside, field.name) for field in format.fields if field.is_list]
        values = json_values(lines["line"], paths, lists)
        return values.with_columns(lines["row"]).filter(pl.any_horizontal(pl.col(*paths).is_not_null()))
    text, escaped = patterns.respell(lines["line"], format.escaping)
    kept = lines.select("row") if escaped is None else lines.select("row", escaped=escaped)
    if by_keys:
        groups = labels.labelled_values(text, format)
    else:
        groups = text.str.extract_groups(pattern or patterns.exact(format)).struct.unnest()
    matched = groups.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return groups.select(f"f{index}" for index in wanted).hstack(kept).filter(matched)
