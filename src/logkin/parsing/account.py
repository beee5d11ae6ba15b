"""The account of every line: read = kept + rejected + ignored."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from logkin.base.notices import excerpt, plural
from logkin.parsing.time_ranges import TimeRange, merged
from logkin.times.clocks import NO_OFFSETS, Offsets

# `log` is a position among the logs, and `line` counts from that log's first line in the account.
REJECTS = pl.Schema({"log": pl.Int64, "line": pl.Int64, "reason": pl.String, "text": pl.String})
NO_REJECTS = REJECTS.to_frame()


@dataclass(frozen=True)
class Account:
    """What became of the lines of a block, or of several. Accounts are added up in the order of their lines."""

    read: int = 0
    kept: int = 0
    without_zone: int = 0
    progress: int = 0  # how many of the inputs' own bytes it stands for
    reasons: Counter[str] = field(default_factory=Counter)
    formats: tuple[str, ...] = ()
    rejects: pl.DataFrame = field(default_factory=lambda: NO_REJECTS)
    last_log: int | None = None  # with its last line here, from which the next account counts on
    last_line: int = 0
    has_more_fields: bool = False  # a block had as many own fields as it may, so some may be left out
    offsets: Offsets = NO_OFFSETS
    # The next three are noted only by a job that has filters or looks at times.
    chosen: int = 0  # at least so many hits have passed them
    time_ranges: tuple[TimeRange, ...] = ()  # of the hits before them
    excluded: frozenset[str] = frozenset()  # the --exclude options that have matched
    logged: frozenset[str] = frozenset()  # the fields that some line is known to log

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    def __add__(self, later: "Account") -> "Account":
        goes_on = later.last_log in (None, self.last_log)
        return Account(
            self.read + later.read,
            self.kept + later.kept,
            self.without_zone + later.without_zone,
            self.progress + later.progress,
            self.reasons + later.reasons,
            tuple(dict.fromkeys([*self.formats, *later.formats])),
            pl.concat([self.rejects, self.next_rejects(later)]) if len(later.rejects) else self.rejects,
            self.last_log if goes_on else later.last_log,
            self.last_line + later.last_line if goes_on else later.last_line,
            self.has_more_fields or later.has_more_fields,
            self.offsets + later.offsets,
            self.chosen + later.chosen,
            merged(self.time_ranges + later.time_ranges),
            self.excluded | later.excluded,
            self.logged | later.logged,
        )

    def next_rejects(self, later: "Account") -> pl.DataFrame:
        """The rejects of the lines that come next, with their numbers counted on from these."""
        return later.rejects.with_columns(self.counted_on(pl.col("log"), pl.col("line")))

    def counted_on(self, log: pl.Expr, line: pl.Expr) -> pl.Expr:
        """The number of a line that comes next, counted on from these."""
        return line + pl.when(log == pl.lit(self.last_log, pl.Int64)).then(self.last_line).otherwise(0)

    def brief(self) -> "Account":
        """The account with only its first reject, as an example."""
        return replace(self, rejects=self.rejects.head(1)) if len(self.rejects) > 1 else self

    def example(self, names: Sequence[str], *, anonymize: bool) -> str:
        """The first rejected line."""
        log, line, reason, text = self.rejects.row(0)
        return f"{names[log]} line {line} ({reason})" + (f":\n  {excerpt(text)}" if text and not anonymize else ".")

    def summary(self) -> str:
        reasons = "; ".join(f"{reason}: {number:,}" for reason, number in self.reasons.most_common())
        return f"rejected {self.rejected:,} of {plural(self.read, 'line')} ({reasons})."


def total(accounts: Iterable[Account]) -> Account:
    whole = Account()
    for account in accounts:
        whole = (whole + account).brief()
    return whole
