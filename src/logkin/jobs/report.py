"""`report`: what a site's owner and its operator ask, from one pass over the input."""

from collections import Counter
from dataclasses import replace
from typing import Any, BinaryIO

import polars as pl

from logkin.columns.masks import mask_text
from logkin.columns.masks.addresses import Setting
from logkin.dashboard.figures import Plan, compute
from logkin.dashboard.panels import IN_TERMINAL, PANELS, TOTALS, VISIT_TOTALS, Panel, custom_panel, panels_for
from logkin.dashboard.summary import About, Summary
from logkin.errors import UsageError
from logkin.files.disks import base_name
from logkin.files.output import Output
from logkin.files.targets import new_file
from logkin.incidents.finding import MOST, incidents_in
from logkin.jobs.loading import Loaded, load
from logkin.jobs.needs import Wants
from logkin.jobs.run import Run, open_run
from logkin.jobs.scene import METRICS, scene_columns, scene_of
from logkin.options import Logs, Names, listed, names
from logkin.parsing.account import Account
from logkin.parsing.lacking import in_words

FORMS = ("html", "json", "xlsx", "table")
IN_TERMINAL_INCIDENTS = 3
PERCENTILES = ("p50_ms", "p95_ms", "p99_ms")


def report(
    *logs: Logs, panel: Names | None = None, show_ips: bool = False, **options: Any
) -> dict[str, pl.DataFrame] | None:
    """Totals, traffic over time and the top rows of each panel. `panel` adds one for any column.

    `output` may be an .html, .json or .xlsx file, in which addresses are masked unless `show_ips`, or `-` for text.
    Without it, the tables are returned by name.
    """
    columns = names(panel)
    with open_run(logs, options, lambda run: run.check_columns(columns)) as run:
        output = run.output
        form = _form(output)
        if output.is_folder:
            raise UsageError("a report is one file. Name an .html, .json or .xlsx file.")
        replace(output, format=output.format or ("table" if output.output == "-" else None)).check(
            run.inputs.paths, FORMS
        )
        if show_ips and run.inputs.accounting.anonymize:
            raise UsageError("--show-ips and --anonymize contradict each other. Leave one out.")
        summary, account, proxies = _summarise(run, form, [*map(custom_panel, columns)], show_ips)
        if output.output is not None:
            with new_file(output.output) as file:
                _write(summary, form, output, file)
    run.conclude(account, [proxies])
    return summary.tables() if output.output is None else None


def _form(output: Output) -> str:
    if output.output is None:
        return "frames"
    return "table" if output.output == "-" and not output.format else output.kind


def _write(summary: Summary, form: str, output: Output, file: BinaryIO) -> None:
    if form == "table":
        from logkin.dashboard.screen import Screen
        from logkin.dashboard.terminal import report_text

        file.write(report_text(Screen.of(output), summary).encode())
    elif form == "html":
        from logkin.dashboard.page import page

        file.write(page(summary).encode())
    else:
        (summary.write_json if form == "json" else summary.write_xlsx)(file, output.time_format)


def _summarise(run: Run, form: str, added: list[Panel], show_ips: bool) -> tuple[Summary, Account, pl.DataFrame]:
    if form == "table":
        plan = Plan([*(PANELS[name] for name in IN_TERMINAL), *added], TOTALS, ("ips",), 10, in_detail=False)
    else:
        panels = [one for one in PANELS.values() if not run.lacks_database(one.by)]
        plan = Plan([*panels, *added], (*TOTALS, *VISIT_TOTALS), ("ips", *PERCENTILES), 100, in_detail=form == "html")
    is_shared = form in ("html", "json", "xlsx")
    hidden = [name for one in plan.panels for name in one.by] if is_shared else []
    columns, metrics = [*plan.columns, *scene_columns(run)], [*plan.metrics, *METRICS]
    of_views = [name for name in plan.columns_of_views if name not in scene_columns(run)]
    loaded = load(run, Wants(columns, metrics, hidden, of_views, keeps_addresses=show_ips))
    plan = replace(plan, panels=panels_for(plan.panels, loaded.lacks), lacks=loaded.lacks)
    figures = compute(loaded.partitions, plan, has_hosts=loaded.site.has_hosts)
    masks = (is_shared and not show_ips) or run.inputs.accounting.anonymize or run.is_masked
    scene = scene_of(loaded, figures.timeline, is_hidden=is_shared or masks, shows_ips=show_ips)
    incidents = incidents_in(scene, most=IN_TERMINAL_INCIDENTS if form == "table" else MOST) if scene else []
    shown = [one for one in plan.panels if one.name in figures.panels]
    about = _about(run, loaded, [*run.notices([figures.proxies]), *loaded.site.notices], masks)
    if is_shared or masks:
        about = _masked(about, keep_addresses=not masks)
    return Summary(about, shown, figures, loaded.run.zone, masks, incidents), loaded.account, figures.proxies


def _about(run: Run, loaded: Loaded, notices: list[str], masks: bool) -> About:
    inputs, account = run.inputs, loaded.account
    lines = Counter(read=account.read, kept=account.kept, rejected=account.rejected)
    for store in inputs.stores:
        lines.update(store.lines)
    wrappers = (one.name for log in inputs.logs if log.reading for one in log.reading.wrappers)
    formats = [*(name for store in inputs.stores for name in store.formats), *account.formats, *wrappers]
    # A condition can name the very address or query that the report hides.
    filters = [
        f"--{name} {'…' if masks and name in ('where', 'exclude') else value}"
        for name in ("since", "until", "where", "exclude")
        for value in listed(run.options.get(name))
    ]
    return About(
        inputs=[
            *(base_name(store.path) for store in inputs.stores),
            *(base_name(table.layout.name) for table in inputs.tables),
            *(base_name(log.source.name) for log in inputs.logs),
        ],
        formats=list(dict.fromkeys(formats)),
        skipped=[base_name(log.source.name) for log in inputs.skipped],
        not_logged=in_words(loaded.lacks),
        zone=loaded.run.zone.name,
        lines_read=lines["read"],
        lines_kept=lines["kept"],
        lines_rejected=lines["rejected"],
        lines_ignored=lines["read"] - lines["kept"] - lines["rejected"],
        sites=list(loaded.site.domains),
        sites_from=loaded.site.found_from,
        filters=filters,
        notices=notices,
    )


def _masked(about: About, *, keep_addresses: bool) -> About:
    def masked(texts: list[str], setting: Setting) -> list[str]:
        return mask_text(pl.Series(texts, dtype=pl.String), None if keep_addresses else setting).to_list()

    return replace(
        about,
        inputs=masked(about.inputs, "other"),
        skipped=masked(about.skipped, "other"),
        sites=masked(about.sites, "host"),
        filters=masked(about.filters, "other"),
    )
