"""From loaded hits to the report's summary, for each of its forms."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from logkin.columns.masks import mask_text
from logkin.columns.masks.addresses import Setting
from logkin.dashboard.figures import KINDS, Plan, compute
from logkin.dashboard.panels import (
    IN_TERMINAL,
    IN_TERMINAL_INCIDENTS,
    PANELS,
    TOTALS,
    VISIT_TOTALS,
    custom_panel,
    for_sharing,
    panels_for,
)
from logkin.dashboard.summary import About, Summary
from logkin.files.entries import base_name
from logkin.incidents.search import MOST, Scene, incidents_in
from logkin.jobs.needs import Wants
from logkin.jobs.pipeline import Loaded
from logkin.jobs.run import Run
from logkin.jobs.scene import METRICS, scene_columns, scene_of
from logkin.options import listed
from logkin.parsing.lacks import in_words

PERCENTILES = ("p50_ms", "p95_ms", "p99_ms")


@dataclass(frozen=True)
class Audience:
    is_terminal: bool = False
    is_shared: bool = False  # as a file is, so its text is masked
    shows_ips: bool = False

    def masks_addresses(self, run: Run) -> bool:
        inputs = run.inputs
        are_all_masked = not (inputs.logs or inputs.tables) and {one.manifest.anonymized for one in inputs.stores} == {
            True
        }
        return (self.is_shared and not self.shows_ips) or inputs.accounting.anonymize or are_all_masked

    def scene(self, loaded: Loaded, timeline: dict[str, pl.DataFrame]) -> Scene | None:
        is_hidden = self.is_shared or self.masks_addresses(loaded.run)
        return scene_of(loaded, timeline, is_hidden=is_hidden, shows_ips=self.shows_ips)


def plan_for(run: Run, audience: Audience, more_columns: Iterable[str]) -> Plan:
    added = [*map(custom_panel, more_columns)]
    if audience.is_terminal:
        panels = [replace(PANELS[name], opens_to=()) for name in IN_TERMINAL]
        return Plan([*panels, *added], TOTALS, ("ips",), 10)
    panels = [*(one for one in PANELS.values() if not run.lacks_database(one.by)), *added]
    panels = [*map(for_sharing, panels)] if audience.is_shared else panels
    return Plan(panels, (*TOTALS, *VISIT_TOTALS), ("ips", *PERCENTILES), 100)


def wants_of(run: Run, plan: Plan, audience: Audience) -> Wants:
    of_scene = scene_columns(run)
    return Wants(
        [*plan.columns, *of_scene, *(() if audience.is_terminal else KINDS.columns)],
        [*plan.metrics, *METRICS],
        hidden=plan.keys if audience.is_shared else [],
        only_where={name: flag for name, flag in plan.only_where.items() if name not in of_scene},
        keeps_addresses=audience.shows_ips,
    )


def summarise(loaded: Loaded, plan: Plan, audience: Audience, more_inputs: Iterable[str] = ()) -> Summary:
    """It has incidents if the plan has a timeline."""
    run = loaded.run
    plan = replace(plan, panels=panels_for(plan.panels, loaded.lacks), lacks=loaded.lacks)
    figures, incidents = compute(loaded.partitions, plan), None
    if plan.has_timeline:
        scene, most = audience.scene(loaded, figures.timeline), IN_TERMINAL_INCIDENTS if audience.is_terminal else MOST
        incidents = incidents_in(scene, most=most) if scene else []
    about = about_of(loaded, audience, figures.proxies, more_inputs)
    return Summary(about, plan, figures, run.zone, audience.masks_addresses(run), incidents, not run.filters.where)


def about_of(loaded: Loaded, audience: Audience, proxies: pl.DataFrame, more_inputs: Iterable[str]) -> About:
    run, account = loaded.run, loaded.account
    inputs, masks = run.inputs, audience.masks_addresses(run)
    lines = Counter(read=account.read, kept=account.kept, rejected=account.rejected)
    for store in inputs.stores:
        lines.update(store.lines)
    wrappers = (one.name for log in inputs.logs if log.dialect for one in log.dialect.wrappers)
    formats = [*(name for store in inputs.stores for name in store.formats), *account.formats, *wrappers]
    paths = [
        *(store.path for store in inputs.stores),
        *(table.layout.name for table in inputs.tables),
        *inputs.names,
        *(name for name in more_inputs if name not in inputs.names),
    ]
    # A condition can name the very address or query that the report hides.
    filters = [
        f"--{name} {'…' if masks and name in ('where', 'exclude') else value}"
        for name in ("since", "until", "where", "exclude")
        for value in listed(run.options.get(name))
    ]

    def shown(texts: Sequence[str], setting: Setting = "other") -> list[str]:
        if not (audience.is_shared or masks):
            return list(texts)
        return mask_text(pl.Series(texts, dtype=pl.String), setting if masks else None).to_list()

    return About(
        inputs=shown([*map(base_name, paths)]),
        formats=list(dict.fromkeys(formats)),
        skipped=shown([base_name(log.source.name) for log in inputs.skipped]),
        not_logged=in_words(loaded.lacks),
        zone=run.zone.name,
        lines_read=lines["read"],
        lines_kept=lines["kept"],
        lines_rejected=lines["rejected"],
        lines_ignored=lines["read"] - lines["kept"] - lines["rejected"],
        sites=shown(loaded.site.domains, "host"),
        sites_from=loaded.site.found_from,
        filters=shown(filters),
        notices=[*run.notices([proxies]), *loaded.site.notices],
    )
