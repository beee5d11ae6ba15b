"""`funnel`: how many visits took some steps, in order."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack, overload

import polars as pl

from logkin.base.errors import UsageError
from logkin.columns.filters import Filters
from logkin.columns.goals import parse_step
from logkin.columns.visit import POSITION
from logkin.files.output import Rows
from logkin.files.targets import new_file
from logkin.metrics import is_supported
from logkin.metrics.funnel import TAKEN, first_steps, funnels
from logkin.metrics.measure import Query
from logkin.metrics.partitions import measure_all
from logkin.options import keywords
from logkin.options.keywords import public
from logkin.options.values import Logs, Names, PathLike, listed, names
from logkin.pipeline.load import load
from logkin.pipeline.options import Options
from logkin.pipeline.planner import Wants
from logkin.pipeline.run import Run, note_lacks, open_run

OWN_COLUMNS = ("step", "visits", "share_of_previous", "share_of_first")


@overload
def funnel(*logs: Logs, output: None = None, **options: Unpack[keywords.Funnel]) -> pl.DataFrame: ...
@overload
def funnel(*logs: Logs, output: PathLike, **options: Unpack[keywords.Funnel]) -> None: ...
@public(keywords.Funnel)
def funnel(
    *logs: Logs, step: keywords.Texts | None = None, by: Names | None = None, **options: Any
) -> pl.DataFrame | None:
    """For each step, the visits that took it after all those before it. A step is a path glob or a condition.

    `by` gives a funnel for each value that its columns have on a visit's first step. Returns the rows, or None if they
    went to `output`.
    """
    steps, keys = listed(step), names(by)
    if not steps:
        raise UsageError("a funnel needs steps, as in --step /pricing --step /signup.")
    if both := set(keys) & set(OWN_COLUMNS):
        raise UsageError(f"--by cannot be {both.pop()}, which is a column of the funnel itself.")
    with open_run(logs, Options.of(options), partial(_check, steps, keys)) as run:
        run.output.check(run.inputs.paths)
        tests = {
            f"_step {number}": Filters(where=parse_step(one, run.known, "--step")) for number, one in enumerate(steps)
        }
        loaded = load(run, Wants([*keys, "time", POSITION], ["visits"], tests=tests))
        run = loaded.run
        starts = loaded.partitions.each(
            partial(first_steps, list(tests), keys), [*tests, "time", POSITION, "_visit", "_in_visit"]
        )
        rows = funnels(measure_all(starts, {"": Query((*keys, TAKEN), ("_requests",))})[""], steps, keys)
        if not is_supported("visits", loaded.lacks):
            rows = rows.with_columns(visits=pl.lit(None, pl.Int64))
        result = _deliver(run, rows, len(steps))
    note_lacks(loaded.lacks, ["visits"], keys)
    run.conclude(loaded.account)
    return result


def _check(steps: Sequence[str], keys: Sequence[str], run: Run) -> None:
    conditions = [parse_step(step, run.known, "--step") for step in steps]
    run.check_columns([*keys, *(name for one in conditions for name in one.columns if name in run.known)])


def _deliver(run: Run, rows: pl.DataFrame, step_count: int) -> pl.DataFrame | None:
    output = run.output
    if output.output is None or output.is_folder or output.kind != "table":
        return run.deliver(Rows.of(run.engine.items([rows]), rows.schema))[0]
    from logkin.reports.funnel import funnel_bars
    from logkin.reports.screen import Screen

    with new_file(output.output) as file:
        file.write(funnel_bars(Screen.of(output), rows, step_count, run.zone).encode())
    return None
