"""From loaded hits to the report's summary, for each of its forms."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from logkin.columns.filters import Condition
from logkin.columns.masks import mask_text
from logkin.columns.masks.addresses import Setting
from logkin.columns.privacy import ENCODED
from logkin.columns.request import one_spelling
from logkin.conduct.sites import domains_shown_by
from logkin.files.entries import base_name
from logkin.hits import Hits
from logkin.incidents.search import MOST, IncidentInput, incidents_in
from logkin.metrics import needs_of
from logkin.metrics.measure import Query
from logkin.metrics.partitions import Partitions, measure_all
from logkin.options.values import listed
from logkin.parsing.missing_fields import in_words
from logkin.pipeline.load import Loaded
from logkin.pipeline.period_before import PeriodBefore, covered_part
from logkin.pipeline.planner import Wants
from logkin.pipeline.run import Run
from logkin.reports.changes import changes_of
from logkin.reports.figures import KINDS, ReportPlan, compute
from logkin.reports.incident_input import METRICS, incident_columns, incident_input_of
from logkin.reports.panels import (
    GOAL_TOTALS,
    IN_BRIEF,
    IN_TERMINAL,
    IN_TERMINAL_INCIDENTS,
    PANELS,
    TOTALS,
    VISIT_TOTALS,
    Panel,
    custom_panel,
    for_sharing,
    panels_for,
)
from logkin.reports.summary import About, Summary

OF_DOUBT = ("visitors", "confirmed_visitors", "set_aside")
PERCENTILES = ("p50_ms", "p95_ms", "p99_ms")


@dataclass(frozen=True)
class Audience:
    is_terminal: bool = False
    is_shared: bool = False  # as a file is, so its text is masked
    shows_ips: bool = False
    is_brief: bool = False  # a summary for someone who reads it in a minute
    is_program: bool = False  # it gets paths as they were logged

    def shown(self, partitions: Partitions) -> Partitions:
        """People see paths decoded, so the spellings of one path share a row."""
        return partitions if self.is_program else partitions.each(_with_one_spelling, ())

    def masks_addresses(self, run: Run) -> bool:
        inputs = run.inputs
        are_all_masked = not (inputs.logs or inputs.tables) and {one.manifest.anonymized for one in inputs.stores} == {
            True
        }
        return (self.is_shared and not self.shows_ips) or inputs.accounting.anonymize or are_all_masked

    def incident_input(self, loaded: Loaded, timeline: dict[str, pl.DataFrame]) -> IncidentInput | None:
        is_hidden = self.is_shared or self.masks_addresses(loaded.run)
        return incident_input_of(loaded, timeline, is_hidden=is_hidden, shows_ips=self.shows_ips)


def _with_one_spelling(hits: Hits) -> Hits:
    spelled = {name: hits[name].map(one_spelling) for name in ENCODED if name in hits}
    return hits.with_columns({name: one.distinct() for name, one in spelled.items() if one is not hits[name]})


def report_plan(run: Run, audience: Audience, more_columns: Iterable[str]) -> ReportPlan:
    def possible(panel: Panel) -> Panel:
        metrics = tuple(name for name in panel.metrics if not run.missing_option(needs_of([name])))
        always = tuple(dict.fromkeys(goal.name for goal in run.goals)) if panel.name == "goals" else ()
        return replace(panel, metrics=metrics, always=always, opens_to=() if audience.is_terminal else panel.opens_to)

    in_terminal = [*IN_TERMINAL, *(() if run.rules.robots is None else ("ai_bots", "ai_visits"))]
    usual = (
        PANELS[name] for name in (in_terminal if audience.is_terminal else IN_BRIEF if audience.is_brief else PANELS)
    )
    panels = [*(possible(one) for one in usual if not run.missing_option(one.by)), *map(custom_panel, more_columns)]
    panels = [*map(for_sharing, panels)] if audience.is_shared else panels
    totals = [*TOTALS, *(["confirmed_visitors"] if audience.is_terminal else VISIT_TOTALS)]
    totals += GOAL_TOTALS if run.goals else ()
    whole_totals, top = (("ips",), 10) if audience.is_terminal else (("ips", *PERCENTILES), 100)
    return ReportPlan(panels, tuple(dict.fromkeys(totals)), whole_totals, top)


def wants_of(run: Run, plan: ReportPlan, audience: Audience) -> Wants:
    of_searched = incident_columns(run)
    return Wants(
        [*plan.columns, *of_searched, *(() if audience.is_terminal else KINDS.columns)],
        [*plan.metrics, *METRICS],
        hidden=plan.keys if audience.is_shared else [],
        only_where={name: flag for name, flag in plan.only_where.items() if name not in of_searched},
        keeps_addresses=audience.shows_ips,
    )


def summarise(
    loaded: Loaded,
    plan: ReportPlan,
    audience: Audience,
    more_inputs: Iterable[str] = (),
    earlier: PeriodBefore | None = None,
) -> Summary:
    """The finished report. It has incidents if the plan has a timeline."""
    run, partitions, panels = loaded.run, audience.shown(loaded.partitions), panels_for(plan.panels, loaded.lacks)
    if run.filters.where:  # a goal that these requests do not complete may be another client's
        panels = [replace(panel, always=()) for panel in panels]
    plan = replace(plan, panels=panels, lacks=loaded.lacks)
    figures, incidents = compute(partitions, plan), None
    if plan.has_timeline:
        searched, most = (
            audience.incident_input(loaded, figures.timeline),
            IN_TERMINAL_INCIDENTS if audience.is_terminal else MOST,
        )
        incidents = incidents_in(searched, most=most) if searched else []
    about = about_of(loaded, audience, figures.proxies, figures.totals, more_inputs)
    summary = Summary(about, plan, figures, run.zone, audience.masks_addresses(run), incidents, not run.filters.where)
    period = run.period(loaded.account) if run.filters.since or run.filters.until else None
    period = period and covered_part(period, run.covered(loaded.account))
    earlier = earlier and replace(earlier, partitions=audience.shown(earlier.partitions))
    return replace(summary, period=period, changes=changes_of(partitions, earlier, plan) if earlier else None)


def about_of(
    loaded: Loaded, audience: Audience, proxies: pl.DataFrame, totals: pl.DataFrame, more_inputs: Iterable[str]
) -> About:
    """A filtered report may go to someone who must not learn of the other requests, so it says nothing of those."""
    run, site = loaded.run, loaded.site
    masks = audience.masks_addresses(run)
    # A condition can name what it leaves out, or the very address that the report hides.
    filters = [
        f"--{name} {value if name in ('since', 'until') else '…'}"
        for name in ("since", "until", "where", "exclude")
        for value in listed(getattr(run.options.selection, name))
    ]
    paths, formats, lines = _inputs_of(loaded, more_inputs)
    skipped, domains, notices = [log.source.name for log in run.inputs.skipped], site.known.domains, site.notices
    if filters:
        skipped, domains, notices, lines = [], _chosen_domains(loaded), [], {}
        paths = paths if len(paths) == 1 else []
        formats = formats if paths and len(formats) == 1 else []

    def shown(texts: Sequence[str], setting: Setting = "other") -> list[str]:
        if not (audience.is_shared or masks):
            return list(texts)
        return mask_text(pl.Series(texts, dtype=pl.String), setting if masks else None).to_list()

    return About(
        title=run.options.selection.title,
        inputs=shown([*map(base_name, paths)]),
        formats=formats,
        skipped=shown([*map(base_name, skipped)]),
        not_logged=in_words(loaded.lacks),
        zone=run.zone.name,
        lines_read=lines.get("read"),
        lines_kept=lines.get("kept"),
        lines_rejected=lines.get("rejected"),
        lines_ignored=lines.get("ignored"),
        sites=shown(domains, "host"),
        sites_from=site.found_from,
        filters=filters,
        notices=[*run.notices([proxies]), *notices],
        doubt=_doubt(totals),
    )


def _doubt(totals: pl.DataFrame) -> str | None:
    """Why the number of visitors may be too high, from some rows with the metrics `OF_DOUBT`."""
    visitors, confirmed, set_aside = (int(totals[name].sum()) for name in OF_DOUBT)
    if not visitors or not totals["set_aside"].count():  # without agents, the report says that bots count as people
        return None
    if 2 * confirmed < visitors:
        return (
            f"Visitors may be too high: only {confirmed:,} of {visitors:,} loaded an image, a style or a script. "
            "Without those, bots look like people."
        )
    if set_aside > visitors:
        return (
            f"Visitors may be too high: {set_aside:,} of {set_aside + visitors:,} browsers here were bots, "
            "so some of the rest may be too."
        )
    return None


def _inputs_of(loaded: Loaded, more_inputs: Iterable[str]) -> tuple[list[str], list[str], dict[str, int]]:
    """The inputs' paths, their formats, and what became of their lines."""
    inputs, account = loaded.run.inputs, loaded.account
    lines = Counter(read=account.read, kept=account.kept, rejected=account.rejected)
    for store in inputs.stores:
        lines.update(store.lines)
    lines["ignored"] = lines["read"] - lines["kept"] - lines["rejected"]
    wrappers = (one.name for log in inputs.logs if log.dialect for one in log.dialect.wrappers)
    formats = [*(name for store in inputs.stores for name in store.formats), *account.formats, *wrappers]
    paths = [
        *(store.path for store in inputs.stores),
        *(table.layout.name for table in inputs.tables),
        *inputs.names,
        *(name for name in more_inputs if name not in inputs.names),
    ]
    return paths, list(dict.fromkeys(formats)), lines


def _chosen_domains(loaded: Loaded) -> tuple[str, ...]:
    queries = {
        "hosts": Query(("host",)),
        "links": Query(("referrer_domain",), where=(Condition.of(pl.col("_is_internal")),)),
    }
    return domains_shown_by(loaded.site, pl.concat(measure_all(loaded.partitions, queries).values(), how="diagonal"))
