"""The query planner: which columns a job reads, at which step each is made, and where each filter applies.

For `count --by path --metrics visitors`: a visitor is no bot, so the job needs verdicts (`judges`), and those need each
address's whole day (`needs_whole_days`). The inputs are asked for the URL, the agent and what else a verdict takes
(`reading`). `describe` makes `path` from `url` (`described`), and drops what no later step needs (`carried`).
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from logkin.base.errors import UsageError
from logkin.columns import COLUMNS, column, lineage, made_by, parsed_needs
from logkin.columns.column import SITE
from logkin.columns.filters import Filters
from logkin.columns.goals import Goal
from logkin.columns.origin import OF_REFERRERS_START
from logkin.columns.time import MINUTE_NUMBER
from logkin.columns.visit import OF_GOALS, POSITION
from logkin.conduct.evidence import DOMAIN_COLUMNS
from logkin.conduct.habits import HABIT_COLUMNS
from logkin.metrics import VISITS, needs_of, support_of
from logkin.metrics.goals import FOR_GOALS
from logkin.metrics.visits import tie_breaks
from logkin.parsing.missing_fields import LOGS, Lacks
from logkin.pipeline.run import Run


@dataclass(frozen=True)
class Wants:
    """What a job asks for."""

    columns: Sequence[str]  # that it shows, groups by or chooses by
    metrics: Sequence[str] = ()
    hidden: Sequence[str] = ()  # columns to mask, as all are with --anonymize
    # Columns that it looks at only where a flag, such as `_failed`, is true. They may be wrong on other hits.
    only_where: Mapping[str, str] = field(default_factory=dict)
    keeps_addresses: bool = False  # the hidden columns lose only their secrets
    tests: Mapping[str, Filters] = field(default_factory=dict)  # each makes a column: whether a hit passes, unmasked

    @property
    def tested(self) -> list[str]:
        return [name for test in self.tests.values() for name in test.columns]


@dataclass(frozen=True)
class Reading:
    """What is done to each block as it is read."""

    columns: Sequence[str]  # that the inputs are asked for
    whole_referrers: bool  # more of a referrer matters than its host
    to_derive: Sequence[str]  # columns that a table brings, and that the other inputs get here
    to_watch: Sequence[str]  # fields that the logs' heads lack, and that may begin further down
    notes_times: bool  # the account gets the times that the input covers
    filters: Filters
    kept: Sequence[str]


@dataclass(frozen=True)
class Plan:
    """How a job gets what it wants."""

    wants: Wants
    reading: Reading
    described: Sequence[str]  # the columns that `describe` makes
    evidence: Sequence[str]  # those from which it finds the site
    carried: Sequence[str]  # those that it hands on
    final_columns: Sequence[str]  # those that `finish` reads or derives, apart from marks
    late: Filters  # that have to wait for the site, for verdicts or for visits
    marks: Sequence[str]  # what the metrics and the columns of visits need. Some of these are ordinary columns
    of_visits: Sequence[str]  # the columns that are made with the marks
    goals: Sequence[Goal]  # none unless a column or a metric depends on them
    tie_breaks: Sequence[str]
    judges: bool
    infers_domains: bool
    needs_whole_days: bool  # all hits of an address's day must be in one partition
    masks_for_report: bool  # and not for --anonymize, which leaves less
    partly_given: Sequence[str]  # columns that a table brings, and that the other inputs get only once they are judged

    @property
    def depends_on_other_hits(self) -> bool:
        """Whether a hit's columns can depend on other hits."""
        return self.needs_whole_days or self.infers_domains

    @property
    def is_finished_quickly(self) -> bool:
        """Whether `finish` only derives columns that have few values: it judges, tests and masks nothing."""
        return not (self.depends_on_other_hits or self.late != Filters() or self.wants.tests or self.wants.hidden)


def plan_for(run: Run, wants: Wants) -> Plan:
    filters, anonymize = run.filters, run.inputs.accounting.anonymize
    run.check_columns(filters.columns)
    goals = _goals_for(run, wants)
    of_goals = [name for goal in goals for name in goal.step.columns]
    tested = [*filters.columns, *wants.tested, *of_goals]
    of_metrics = [*_marks_of(wants.metrics, run.inputs.may_lack), *(FOR_GOALS if goals else ())]
    # A panel may choose its hits by a mark. That is made by `mark`, and is neither read nor masked.
    columns = [name for name in wants.columns if name in COLUMNS or name not in of_metrics]
    given, partly_given = _given(run, [*columns, *tested, *of_metrics])
    marks = _with_marks_of_visits(of_metrics, made_by("visits", [*columns, *tested], given))
    of_visits = made_by("visits", marks, given)

    used = [*columns, *tested, *marks]
    judges = bool(made_by("judge", used, given))
    infers_domains = _needs_domains(used, given) and not run.options.selection.site
    needs_whole_days = judges or "_client" in marks or "peak_per_minute" in wants.metrics
    # The site and the verdicts come from the whole input, and visitors are found before --where.
    if judges or infers_domains:
        early, late = Filters(), filters
    elif "_of_visitor" in marks:
        early, late = filters.parted(of_visits)
    else:
        early, late = filters, Filters()

    ties = tie_breaks([*columns, *tested], run.inputs.extras) if "_entry" in marks else []
    for_days = [MINUTE_NUMBER, "ip"] if needs_whole_days else [MINUTE_NUMBER] if infers_domains else []
    names = [*columns, *(name for name in marks if name in COLUMNS), *ties, *late.columns, *wants.tested]
    names += [*of_goals, *for_days]
    finished = [name for name in dict.fromkeys(names) if name not in of_visits]
    evidence = [*(DOMAIN_COLUMNS if infers_domains else ()), *(HABIT_COLUMNS if judges else ())]
    theirs = [as_given(name) for name in partly_given]

    only_ordering = {"url": "_may_be_view"} if ties and "url" not in columns else {}
    # A table may have page views of its own, which no line's text shows.
    narrow = {} if run.inputs.given else {**wants.only_where, **only_ordering}
    only_where = {name: flag for name, flag in narrow.items() if name not in tested}
    return Plan(
        wants=replace(wants, columns=columns, hidden=columns if anonymize else wants.hidden, only_where=only_where),
        reading=_reading(run, finished, evidence, early, given, partly_given),
        described=[*_described_for([*finished, *evidence], given), *theirs],
        evidence=evidence,
        carried=[*_described_for(finished, given), *theirs],
        final_columns=finished,
        late=late,
        marks=marks,
        of_visits=of_visits,
        goals=goals,
        tie_breaks=ties,
        judges=judges,
        infers_domains=infers_domains,
        needs_whole_days=needs_whole_days,
        masks_for_report=not anonymize,
        partly_given=partly_given,
    )


def as_given(name: str) -> str:
    """What a partly given column is called until the other inputs have theirs."""
    return f"_{name} as given"


def _reading(
    run: Run,
    finished: Sequence[str],
    evidence: Sequence[str],
    early: Filters,
    given: Collection[str],
    partly_given: Sequence[str],
) -> Reading:
    kept = [name for name in parsed_needs([*finished, *evidence], given) if name != POSITION]
    # If filters leave nothing, a notice says what time the input covers.
    needed = parsed_needs([*kept, *early.columns, *(["time"] if run.filters != Filters() else [])], given)
    to_derive = [name for name in needed if name in given and not run.inputs.all_have(name)]
    if not run.options.selection.site and (late := [name for name in to_derive if _needs_domains([name])]):
        raise UsageError(f"only some inputs have the column {late[0]}. Pass --site, so that the others get it too.")
    to_watch = [name for name in needed if name in run.inputs.lacks]
    columns = [*needed, *parsed_needs(to_derive), *(LOGS[name] for name in to_watch), *partly_given]
    whole_referrers = "referrer" in lineage([*finished, *early.columns], given=OF_REFERRERS_START)
    return Reading(list(dict.fromkeys(columns)), whole_referrers, to_derive, to_watch, "time" in needed, early, kept)


def _goals_for(run: Run, wants: Wants) -> Sequence[Goal]:
    for metric in wants.metrics:
        if missing := run.missing_option(name for name in needs_of([metric]) if name in OF_GOALS):
            raise UsageError(f"the metric {metric} needs {missing}")
    used = [*wants.columns, *wants.tested, *run.filters.columns, *needs_of(wants.metrics)]
    return () if set(OF_GOALS).isdisjoint(made_by("visits", used, run.inputs.given)) else run.goals


def _with_marks_of_visits(marks: Sequence[str], of_visits: Sequence[str]) -> list[str]:
    for_visits = [*VISITS, *(need for name in of_visits for need in column(name).needs), *of_visits]
    return list(dict.fromkeys([*marks, *(for_visits if of_visits else ())]))


def _marks_of(metrics: Sequence[str], may_lack: Lacks) -> list[str]:
    return [*needs_of(metrics), *(one.over for one in support_of(metrics, may_lack))]


def _given(run: Run, used: Sequence[str]) -> tuple[frozenset[str], list[str]]:
    """Returns the derived columns that are taken from tables, and those that other inputs get only once judged."""
    inputs = run.inputs
    waiting = {name for name in inputs.given if not inputs.all_have(name) and made_by("judge", [name])}
    given = inputs.given - waiting
    partly_given = [name for name in lineage(used, given) if name in waiting]
    if of_visits := [name for name in partly_given if column(name).step]:
        raise UsageError(f"only some inputs have the column {of_visits[0]}. Query those on their own.")
    return given, partly_given


def _needs_domains(names: Iterable[str], given: Collection[str] = ()) -> bool:
    return "_is_internal" in lineage(names, given)


def _is_made_in_finish(name: str) -> bool:
    """Whether a column needs the site or the zone, or is quickly made from a column with few values."""
    return name in (SITE, POSITION) or not {SITE, MINUTE_NUMBER, "host", "referrer_domain"}.isdisjoint(
        lineage(column(name).needs)
    )


def _described_for(names: Sequence[str], given: Collection[str]) -> list[str]:
    """The columns that `describe` makes for these: themselves, or for one that waits, what it needs."""
    waiting = {name for name in lineage(names, given) if name not in given and _is_made_in_finish(name)}
    made = [name for name in lineage(names, given) if name not in waiting]
    # Stop at the first column that `describe` can make, so that its sources can be dropped.
    return [name for name in lineage(names, made) if name not in waiting]
