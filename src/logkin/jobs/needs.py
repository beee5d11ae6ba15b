"""What a job needs of the hits, and at which step each column is made."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from logkin.columns import COLUMNS, column, lineage, parsed_needs
from logkin.columns.filters import Filters
from logkin.jobs.run import Run
from logkin.metrics import needs_of, support_of
from logkin.metrics.sites import SITE_COLUMNS
from logkin.metrics.visits import tie_breaks
from logkin.parsing.lacking import Lacks


@dataclass(frozen=True)
class Wants:
    """What a job asks for."""

    columns: Sequence[str]  # that it shows, groups by or chooses by
    metrics: Sequence[str] = ()
    hidden: Sequence[str] = ()  # columns to mask, as all are with --anonymize
    of_views: Sequence[str] = ()  # columns that it looks at on page views only. They may be wrong on other hits
    keeps_addresses: bool = False  # the hidden columns lose only their secrets


@dataclass(frozen=True)
class Needs:
    """What that takes, with the run's filters."""

    wants: Wants
    early: Filters  # that are applied to each block
    late: Filters  # that have to wait for the site or for visits
    tie_breaks: Sequence[str]
    infers_site: bool
    keeps_extras: bool  # a hidden field of the format's own is masked, not emptied
    may_lack: Lacks
    given: Collection[str]  # derived columns that a table brings. The other inputs get them as they are read

    @property
    def marks(self) -> list[str]:
        """What the metrics need. Some of these are ordinary columns."""
        return [*needs_of(self.wants.metrics), *(part.over for part in support_of(self.wants.metrics, self.may_lack))]

    @property
    def by_address(self) -> bool:
        return "ip" in self.marks

    @property
    def finished(self) -> list[str]:
        """The columns that `finish` reads or derives."""
        of_metrics = (name for name in self.marks if name in COLUMNS)
        for_routing = ["time"] if self.by_address else []
        return list(
            dict.fromkeys([*self.wants.columns, *of_metrics, *self.tie_breaks, *self.late.columns, *for_routing])
        )

    @property
    def evidence(self) -> Sequence[str]:
        """The columns from which the site is found."""
        return SITE_COLUMNS if self.infers_site else ()

    @property
    def parsed(self) -> list[str]:
        """The columns that `describe` starts with."""
        return parsed_needs([*self.finished, *self.evidence], self.given)

    @property
    def whole_referrers(self) -> bool:
        """Whether more of a referrer matters than its host."""
        return "referrer" in lineage([*self.finished, *self.early.columns], given=["referrer_domain"])


def needs_for(run: Run, wants: Wants) -> Needs:
    filters, marks, anonymize = run.filters, needs_of(wants.metrics), run.inputs.accounting.anonymize
    run.check_columns(filters.columns)
    given = run.inputs.given
    infers_site = needs_site([*wants.columns, *filters.columns], given) and not run.has_given_sites
    # The site comes from the whole input, and visits are formed before --where. Otherwise filters go first.
    if infers_site:
        early, late = Filters(), filters
    elif "_visit" in marks or "_confirmed" in marks:
        early, late = replace(filters, where=None), Filters(where=filters.where)
    else:
        early, late = filters, Filters()
    used = [*wants.columns, *(filters.where.columns if filters.where else ())]
    ties = tie_breaks(used, run.inputs.extras) if "_visit" in marks else []
    only_ordering = ["url"] if ties and "url" not in wants.columns else []
    of_views = [name for name in (*wants.of_views, *only_ordering) if name not in filters.columns]
    # A panel may choose its hits by a mark. That is made by `mark`, and is neither read nor masked.
    columns = [name for name in wants.columns if name in COLUMNS or name not in marks]
    wants = replace(wants, columns=columns, hidden=columns if anonymize else wants.hidden, of_views=of_views)
    return Needs(wants, early, late, ties, infers_site, not anonymize, run.inputs.may_lack, given)


def needs_site(names: Iterable[str], given: Collection[str] = ()) -> bool:
    return "_is_internal" in lineage(names, given)


def _waits(name: str) -> bool:
    """Whether `finish` derives a column: it needs the site, or it is quickly made from a column with few values."""
    return needs_site([name]) or not {"time", "host", "referrer_domain"}.isdisjoint(lineage(column(name).needs))


def described_for(names: Iterable[str], given: Collection[str]) -> list[str]:
    """The columns that `describe` makes for these: themselves, or for one that waits, what it needs."""
    found = (
        described_for(column(name).needs, given) if name not in given and _waits(name) else [name] for name in names
    )
    return list(dict.fromkeys(name for some in found for name in some))
