"""Fields that are written as `key=value`: logfmt, and what people put after a combined line.

A layout has them in their usual order, for the scanner. In a line that has others, or another order, each is looked
for by its key.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from logkin.log_formats import patterns
from logkin.log_formats.format import Field, Format, find_field, joined_literals

KEY = r"[A-Za-z_][A-Za-z0-9_.-]*"
VALUE = r'"[^"]*"|[^ \t"]*'
BEFORE_VALUE = re.compile(rf'(?s)(?:(.*?)(?:[ \t]+|(?<=")))?({KEY})=("?)')
DURATIONS = ("rt", "request_time")  # nginx's, in seconds


def with_labels(format: Format) -> Format:
    """The format, in which each of the last fields has its key as its label."""
    layout = list(format.layout)
    for place in reversed(range(1, len(layout))):
        field, before = layout[place], layout[place - 1]
        if isinstance(field, str):
            if place == len(layout) - 1 and field != '"':
                break
        elif isinstance(before, str) and (found := BEFORE_VALUE.fullmatch(before)):
            is_word = not (found[3] or field.shape or field.role == "time_part")
            layout[place] = replace(field, label=found[2], shape='[^ \t"]*' if is_word else field.shape)
            if found[1] not in (None, "", '"'):
                break
        else:
            break
    return replace(format, layout=tuple(layout))


def by_keys(format: Format, own_fields: Sequence[str]) -> Format:
    """The format's fields without a label, and after them a field for each key that it or a job knows."""
    first = next((place for place, one in enumerate(format.layout) if isinstance(one, Field) and one.label), None)
    start = list(format.layout[:first])
    if first is not None:
        start[-1] = re.sub(rf'[ \t]*{KEY}="?$', "", str(start[-1]))
    labelled = [field for field in format.fields if field.label]
    if not format.with_role("duration"):
        labelled += [Field(key, "duration", rank, 1000, label=key) for rank, key in enumerate(DURATIONS)]
    names = [field.name for field in format.fields]
    labelled += [Field(name, label=name) for name in own_fields if not find_field(name, names)]
    return replace(format, layout=(*joined_literals(start), *labelled), open_ended=False)


def labelled_values(lines: pl.Series, format: Format) -> pl.DataFrame:
    """Each labelled field `i` of respelled lines as the column `f<i>`. All are null where a line does not fit."""
    parts = _parts(lines, format)
    values = {
        f"f{index}": pl.col("pairs").str.extract(_pattern(field.label)).str.strip_chars('"')
        for index, field in enumerate(format.fields)
        if field.label
    }
    fields = parts.with_columns(**values).drop("pairs")
    # An application logs other things in the same way. Those have no URL or no status.
    needed = (
        [*format.with_role("request"), *format.with_role("url"), *format.with_role("path")],
        format.with_role("status"),
    )
    has_each = (pl.any_horizontal(pl.col(f"f{index}").is_not_null() for index in some) for some in needed if some)
    return fields.select(pl.when(pl.all_horizontal(True, *has_each)).then(pl.all()))


def other_labels(lines: pl.Series, format: Format) -> pl.Series:
    """The keys in these respelled lines that a format `by_keys` does not know."""
    pairs = _parts(lines, format)["pairs"].str.replace_all('"[^"]*"', '""')
    keys = pairs.str.extract_all(rf"(?:^|[ \t]){KEY}=").explode().drop_nulls().str.strip_chars(" \t=")
    keys = keys.unique(maintain_order=True)
    return keys.filter(~keys.is_in([field.label for field in format.fields]))


def _parts(lines: pl.Series, format: Format) -> pl.DataFrame:
    start = tuple(token for token in format.layout if not (isinstance(token, Field) and token.label))
    before = patterns.exact(replace(format, layout=start)).removesuffix("$") if start else "^"
    if start:  # nginx's own guide to timing has no space after the agent's quote
        before += r"[ \t]*" if str(start[-1]).endswith('"') else r"[ \t]+"
    return lines.str.extract_groups(rf"{before}(?P<pairs>{KEY}=.*)$").struct.unnest()


def _pattern(label: str) -> str:
    """A key within a quoted value is none."""
    return rf'^(?:(?:"[^"]*"|[^"])*?[ \t])??{pl.escape_regex(label)}=({VALUE})'
