"""From some lines to their format.

The lines are cut into columns, each column gets a role, and the result is written as a `--log-format` string. So an
inferred format is an ordinary one, which a user can keep or correct.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from logkin.detection.inference import names
from logkin.detection.inference.fields import SampledField, columns_of, cut
from logkin.detection.inference.format_string import json_format, text_format, variables
from logkin.detection.inference.roles import Ambiguous, Assignment, Roles
from logkin.detection.inference.tables import check_titles, json_columns, titled_layout
from logkin.detection.inference.times import spellings
from logkin.log_formats.json_lines import Path

PROSE = 4  # so many words in a row without a label are a message, as in an error log
MESSAGE_KEYS = ("level", "severity", "message", "msg")
QUESTIONS = {
    "peer": "which address is the client's",
    "url": "which URL was asked for",
    "status": "which number is the status",
    "bytes": "which number is the size",
}


@dataclass(frozen=True)
class Inference:
    """One format, or two that are equally good."""

    formats: tuple[str, ...]
    question: str = ""  # that the lines leave open


def infer(lines: Sequence[str]) -> Inference | None:
    """The format that these lines have. None if they are no access log."""
    if 2 * sum(line.lstrip().startswith("{") for line in lines) > len(lines) and (by_path := json_columns(lines)):
        return _inference(list(by_path.values()), partial(_json_format, by_path))
    layout, escape = titled_layout(lines) or (cut(lines), "")
    columns = columns_of(layout)
    if not columns or _has_prose(columns):
        return None
    return _inference(columns, lambda found, _: text_format(layout, found, escape), is_table=bool(escape))


def _json_format(columns: dict[Path, SampledField], found: list[str], roles: Roles) -> str:
    """The JSON format string: the keys that have a role, and those whose values deny their usual role."""
    paths = list(columns)
    places = [at for at, path in enumerate(paths) if at in roles.values() or (not path[1:] and names.is_known(path[0]))]
    return json_format({paths[at]: columns[paths[at]] for at in places}, [found[at] for at in places])


def _inference(
    columns: Sequence[SampledField], write: Callable[[list[str], Roles], str], *, is_table: bool = False
) -> Inference | None:
    labels = {column.label for column in columns}
    columns = [replace(column, label=names.with_documented_unit(column.label, labels)) for column in columns]
    question, readings = "", list[Roles]()
    try:
        readings.append(Assignment(columns, {}).complete())
    except Ambiguous as doubt:
        question = QUESTIONS[doubt.role]
        readings += [_with_first_choices(columns, {doubt.role: place}) for place in doubt.choices]
    if is_table:
        check_titles(columns, readings[0])
    if not _is_access_log(columns, roles := readings[0]):
        return None
    formats = [write(variables(columns, one), one) for one in readings]
    dated = columns[roles.get("date", roles.get("time", 0))]
    if dated.kind != "epoch":
        if not (spelled := spellings(dated.logged)):
            return None
        if not question and spelled[1:]:
            question = "whether the day or the month comes first"
            formats.append(write(variables(columns, roles, month_first=True), roles))
    return Inference(tuple(formats), question)


def _with_first_choices(columns: Sequence[SampledField], chosen: Roles) -> Roles:
    try:
        return Assignment(columns, chosen).complete()
    except Ambiguous as doubt:
        return _with_first_choices(columns, {**chosen, doubt.role: doubt.choices[0]})


def _is_access_log(columns: Sequence[SampledField], roles: Roles) -> bool:
    """An error log has times, clients and requests too, but no status."""

    def has(*some: str) -> bool:
        return not roles.keys().isdisjoint(some)

    signs = [has("status"), has("user_agent"), has("peer", "client", "forwarded"), has("request", "method")]
    signs.append(has("status") and bool(columns[roles["status"]].label))
    if not has("status") and any(column.label.lower() in MESSAGE_KEYS for column in columns):
        return False
    return has("time", "date") and has("request", "url") and has("status", "user_agent") and sum(signs) >= 2


def _has_prose(columns: Sequence[SampledField]) -> bool:
    def is_word(column: SampledField) -> bool:
        is_bare = column.delimiter == " " and not column.label and not column.is_quoted
        return is_bare and column.kind in ("word", "text") and all(one.strip(",:.").isalpha() for one in column.values)

    return any(is_words and len(list(run)) >= PROSE for is_words, run in groupby(columns, is_word))
