"""`report`: what a site's owner and its operator ask, from one pass over the input."""

from dataclasses import replace
from typing import Any, BinaryIO, Unpack, overload

import polars as pl

from logkin.base.errors import LogkinError, UsageError
from logkin.base.notices import inert, notice, plural
from logkin.columns.filters import Condition
from logkin.columns.time import OF_TIME
from logkin.files.output import Output
from logkin.files.targets import check_target, new_file
from logkin.metrics.partitions import Partitions
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import Logs, Names, PathLike, names
from logkin.pipeline.load import Loaded, load
from logkin.pipeline.options import Options
from logkin.pipeline.period_before import PeriodBefore, load_with_period_before
from logkin.pipeline.planner import Wants
from logkin.pipeline.run import Run, open_run
from logkin.reports.assembly import Audience, report_plan, summarise, wants_of
from logkin.reports.each import columns_for_each, page_views_without, values_by_file_name
from logkin.reports.figures import ReportPlan
from logkin.reports.notebook import Report
from logkin.reports.summary import Summary

SHARED_FORMS = {"html": "html", "markdown": "md", "json": "json", "xlsx": "xlsx"}  # with their extensions


@overload
def report(*logs: Logs, output: None = None, **options: Unpack[keywords.Report]) -> Report: ...
@overload
def report(*logs: Logs, output: PathLike, **options: Unpack[keywords.Report]) -> None: ...
@public(keywords.Report)
def report(
    *logs: Logs,
    panel: Names | None = None,
    each: str | None = None,
    show_ips: bool = False,
    follow: bool = False,
    **options: Any,
) -> Report | None:
    """Totals, traffic over time and the top rows of each panel. `panel` adds one for any column.

    `output` may be an .html, .md, .json or .xlsx file, in which addresses are masked unless `show_ips`, or `-` for
    text. Without it, the tables are returned by name, in a dict that shows itself as that text. With `each`, `output`
    is a folder, which gets a file for each value of that column. `follow` draws the text again as lines arrive.
    """
    columns = names(panel)
    if show_ips and options.get("anonymize"):
        raise UsageError("--show-ips and --anonymize contradict each other. Leave one out.")
    if follow and each:
        raise UsageError("--follow draws on the terminal, and --each writes files. Leave one out.")
    if follow:
        from logkin.live.terminal import watch

        watch(logs, columns, Options.of(options))
        return None
    checked = columns if each is None else [*columns, each]
    with open_run(logs, Options.of(options), lambda run: run.check_columns(checked)) as run:
        output, form = run.output, _checked_form(run) if each is None else _checked_form_of_each(run, each)
        audience = Audience(
            is_terminal=form == "table",
            is_shared=form in SHARED_FORMS,
            shows_ips=show_ips,
            is_brief=form == "markdown",
            is_program=form in ("json", "frames"),
        )
        plan = replace(report_plan(run, audience, columns), in_detail=form == "html")
        wants = wants_of(run, plan, audience)
        if each:
            wants = _with_column_of_each(wants, each)
            loaded, earlier = (load(run, wants), None) if each in OF_TIME else load_with_period_before(run, wants)
            proxies = _write_each(loaded, earlier, each, options.get("title"), plan, audience, form)
        else:
            loaded, earlier = load_with_period_before(run, wants)
            summary = summarise(loaded, plan, audience, earlier=earlier)
            if run.options.selection.period and not earlier:
                notice("No comparison with the period before: the input does not cover it.")
            proxies = [summary.figures.proxies]
            if output.output is not None:
                with new_file(output.output) as file:
                    _write(summary, audience.shown(loaded.partitions), form, output, file)
    run.conclude(loaded.account, proxies)
    return Report.of(summary) if output.output is None else None


def _checked_form(run: Run) -> str:
    output = run.output
    if output.is_folder:
        raise UsageError("a report is one file. Name an .html, .md, .json or .xlsx file, or pass --each for a folder.")
    output = replace(output, format=output.format or ("table" if output.output == "-" else None))
    output.check(run.inputs.paths, [*SHARED_FORMS, "table"])
    return "frames" if output.output is None else output.kind


def _checked_form_of_each(run: Run, column: str) -> str:
    if run.schema([column])[column] == pl.Datetime:
        raise UsageError(f"--each cannot name a file by {column}. Use day, week or month.")
    if not run.output.is_folder:
        raise UsageError("--each writes a file for each value. Name their folder, as in -o reports/.")
    form = run.output.format or "html"
    replace(run.output, output=f"{run.output.output}report", format=form).check((), SHARED_FORMS)
    return form


def _with_column_of_each(wants: Wants, column: str) -> Wants:
    """The files' names are masked like their text."""
    columns = columns_for_each(column)
    only_where = {name: flag for name, flag in wants.only_where.items() if name not in columns}
    hidden = [*dict.fromkeys([*wants.hidden, column])]
    return replace(wants, columns=[*wants.columns, *columns], hidden=hidden, only_where=only_where)


def _write_each(
    loaded: Loaded,
    earlier: PeriodBefore | None,
    column: str,
    title: str | None,
    plan: ReportPlan,
    audience: Audience,
    form: str,
) -> list[pl.DataFrame]:
    """Each file is the report with a --where for one value. Returns their answers to `PROXIES`.

    A title from logkin.toml is not used, since it may be one client's name.
    """
    run, proxies = loaded.run, []
    values = values_by_file_name([loaded.partitions, *([earlier.partitions] if earlier else [])], column)
    if not values:
        hint = f"See `logkin count LOG --by {column}`." if loaded.account.chosen else "None passes the filters."
        raise LogkinError(f"no request has a {column} to report on. {hint}")
    paths = {f"{run.output.output}{name}.{SHARED_FORMS[form]}": value for name, value in values.items()}
    for path in paths:
        check_target(path, run.inputs.paths)
    for path, value in paths.items():
        condition = Condition.of(pl.col(column) == value)
        selection = replace(run.options.selection, where=column, title=title and f"{title}: {value}")
        options = replace(run.options, selection=selection)
        filtered = replace(run, filters=replace(run.filters, where=condition), options=options)
        own = replace(loaded, partitions=loaded.partitions.where(condition), run=filtered)
        before = earlier and replace(earlier, partitions=earlier.partitions.where(condition))
        summary = summarise(own, plan, audience, earlier=before)
        with new_file(path) as file:
            _write(summary, audience.shown(own.partitions), form, run.output, file)
        proxies.append(summary.figures.proxies)
    notice(f"Wrote {plural(len(paths), 'file')} to {inert(run.output.output or '')}.")
    if left_out := page_views_without(loaded.partitions, column):
        notice(f"No file has the {plural(left_out, 'page view')} without a {column}.")
    return proxies


def _write(summary: Summary, partitions: Partitions, form: str, output: Output, file: BinaryIO) -> None:
    if form == "table":
        from logkin.reports.screen import Screen
        from logkin.reports.terminal import report_text

        file.write(report_text(Screen.of(output), summary).encode())
    elif form == "markdown":
        from logkin.reports.markdown import report_markdown

        file.write(report_markdown(summary).encode())
    elif form == "html":
        from logkin.reports.detail import detail_of
        from logkin.reports.page import offline_page

        detail = detail_of(partitions, summary, summary.coverage) if summary.coverage else None
        file.write(offline_page(summary, detail).encode())
    else:
        (summary.write_json if form == "json" else summary.write_xlsx)(file, output.time_format)
