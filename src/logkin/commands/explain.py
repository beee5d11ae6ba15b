"""`explain`: what changed, when, and why."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, Unpack, overload

import polars as pl

from logkin.base.errors import LogkinError, RowsFound, UsageError, check_names
from logkin.base.notices import notice, plural
from logkin.files.output import Rows
from logkin.files.targets import alert_outlasting_reader, new_file
from logkin.incidents.search import SCHEMA, Incident, IncidentInput, as_table, incidents_between, incidents_in
from logkin.incidents.timeline import QUERIES, WATCHED, with_silence_until
from logkin.metrics.partitions import measure_all
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import Logs, Names, PathLike, names
from logkin.pipeline.load import load
from logkin.pipeline.options import Options
from logkin.pipeline.planner import Wants
from logkin.pipeline.run import Run, open_run
from logkin.reports.incident_input import METRICS, has_minutes, incident_columns, incident_input_of, minutes_between
from logkin.times.moments import Span, typed_time
from logkin.times.zones import Zone

SHORT_SILENCE, LONG_SILENCE = timedelta(hours=1), timedelta(days=1)


@overload
def explain(*logs: Logs, output: None = None, **options: Unpack[keywords.Explain]) -> pl.DataFrame: ...
@overload
def explain(*logs: Logs, output: PathLike, **options: Unpack[keywords.Explain]) -> None: ...
@public(keywords.Explain)
def explain(
    *logs: Logs,
    metric: Names | None = None,
    between: Sequence[str | date] | None = None,
    recent: str | None = None,
    fail_if_any: bool = False,
    **options: Any,
) -> pl.DataFrame | None:
    """The surges, drops and gaps, the largest first. Each has a `cause`, a condition for `where`, unless it is broad.

    `metric` limits what is watched, and `between` is a start and an end to explain. `recent` is a span, and keeps the
    incidents that reach into it. With `fail_if_any`, an incident raises `RowsFound`. Returns the rows, or None if they
    went to `output`.
    """
    metrics = ["p95_ms" if name == "p95" else name for name in names(metric)] or list(WATCHED)
    check_names("--metric", metrics, WATCHED)
    if between is not None and (isinstance(between, str) or len(between) != 2):
        raise UsageError("--between takes a start and an end, as in --between 12:00 12:30.")
    span = _recent_span(recent, between)
    with open_run(logs, Options.of(options)) as run:
        for typed in between or ():
            typed_time(typed, "--between", run.zone)
        if not has_minutes(run):
            raise UsageError("explain needs each request's time, and a table has only its hour or day. Use the logs.")
        run.output.check(run.inputs.paths)
        loaded = load(run, Wants(incident_columns(run), METRICS))
        run, tables = loaded.run, measure_all(loaded.partitions, QUERIES)
        end = min(filter(None, [run.filters.until and run.zone.moment(run.filters.until), datetime.now(UTC)]))
        if span:
            tables["minutes"] = with_silence_until(tables["minutes"], end)
        searched = incident_input_of(loaded, tables, is_hidden=run.inputs.accounting.anonymize, shows_ips=False)
        missing = [name for name in metrics if searched and name not in searched.timeline.series]
        if missing == metrics:
            raise LogkinError(f"the input does not log {' or '.join(missing)} throughout. Choose another --metric.")
        since = span.before(end, run.zone) if span else None
        incidents = _incidents(searched, metrics, between, since, run.zone) if searched else []
        if fail_if_any:
            incidents = [one for one in incidents if not one.is_ordinary]
        if fail_if_any and since and not incidents:
            _check_log_goes_on(run.covered(loaded.account), since, run.zone)
        with alert_outlasting_reader(has_found=fail_if_any and bool(incidents)):
            result = _deliver(run, logs, incidents, is_alert=fail_if_any)
    if metric and missing:
        notice(f"Not logged throughout: {', '.join(missing)}.")
    run.conclude(loaded.account)
    if fail_if_any and incidents:
        raise RowsFound(f"{plural(len(incidents), 'incident')} found.")
    return result


def _recent_span(recent: str | None, between: object) -> Span | None:
    if recent is None:
        return None
    if between:
        raise UsageError("--recent and --between both choose a period. Give one of them.")
    return Span.of_option(recent, "--recent", "15m, 6h or 1d")


def _check_log_goes_on(covered: tuple[datetime, datetime] | None, since: datetime, zone: Zone) -> None:
    """A silence that is long beside the log passes for its usual course, and an alert must not pass for that."""
    if not covered or since - covered[1] > min(max((covered[1] - covered[0]) / 3, SHORT_SILENCE), LONG_SILENCE):
        found = f"ends at {zone.shown(covered[1]):%Y-%m-%d %H:%M}" if covered else "has no requests"
        raise LogkinError(f"the input {found}, so --recent has nothing to look at. Is the server logging?")


def _incidents(
    searched: IncidentInput,
    metrics: Sequence[str],
    between: Sequence[str | date] | None,
    since: datetime | None,
    zone: Zone,
) -> list[Incident]:
    if between is None:
        return incidents_in(searched, metrics, since=searched.timeline.place(since) if since else 0)
    return incidents_between(searched, metrics, *minutes_between(between, searched.timeline, zone))


def _deliver(run: Run, logs: Any, incidents: Sequence[Incident], *, is_alert: bool) -> pl.DataFrame | None:
    output = run.output
    if output.output is None or output.is_folder or output.kind != "table":
        return run.deliver(Rows.of(run.engine.items([as_table(incidents)]), SCHEMA))[0]
    from logkin.reports.incidents import told
    from logkin.reports.screen import Screen
    from logkin.reports.shell_commands import Commands

    commands = Commands.of(run, logs)
    lines = told(Screen.of(output), incidents, run.zone, commands.showing if commands else None, in_full=True)
    with new_file(output.output) as file:
        file.write("\n".join([*lines, ""]).encode() if incidents or not is_alert else b"")
    return None
