"""Steps that a visit can take, and goals, which are steps with a name."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import polars as pl

from logkin.base.errors import UnknownColumn, UsageError
from logkin.base.text import glob_pattern
from logkin.columns.filters import Condition
from logkin.columns.queries import columns_named
from logkin.columns.visit import OF_GOALS

MOST_GOALS = 50  # a visit's goals are the bits of one number
PATH_STEP = re.compile(r"(?:(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +)?([/*].*)", re.IGNORECASE | re.DOTALL)
GOAL_NAME = re.compile(r"\w[\w .:+-]{0,59}")


@dataclass(frozen=True)
class Goal:
    name: str
    step: Condition


def parse_step(step: str, known: Collection[str], option: str) -> Condition:
    """A step is a path glob, which a method may precede, or a condition.

    A path is taken by a request that succeeds. The assets and calls that a page brings along do not count, unless the
    step names a method that pages are not fetched with.
    """
    if not (found := PATH_STEP.fullmatch(step.strip())):
        if not columns_named(step, known) and re.fullmatch(r"[\w./ -]*|[\w ]+://.*", step):
            advice = "Write only the path, as in /signup or 'POST /signup', or a condition such as \"status = 201\"."
            raise UnknownColumn(f"{option} '{step}' is no path and no condition. {advice}", step)
        return Condition.parse(step, known, option)
    method, glob = (found[1] or "").upper(), found[2]
    sources = ("url",) if "?" in glob else ("path", "readable_path")
    matches = pl.any_horizontal(pl.col(name).str.contains(glob_pattern(glob)) for name in sources)
    tests = [pl.col("_succeeded"), *([pl.col("method").fill_null("GET") == method] if method else [])]
    if method in ("", "GET"):
        is_call = (pl.col("_has_call_query") & pl.col("_is_get")) | (pl.col("_revision") == "background call")
        tests += [pl.col("kind") != "asset", ~is_call.fill_null(False)]
    return Condition.of(pl.all_horizontal(tests)).among(Condition.of(matches))


def parse_goals(options: Iterable[str], known: Collection[str]) -> tuple[Goal, ...]:
    """`--goal NAME=STEP` options. A name that is given twice has two ways to be reached."""
    goals = []
    for option in options:
        name, _, step = (part.strip() for part in option.partition("="))
        if not (GOAL_NAME.fullmatch(name) and step):
            raise UsageError(
                f"--goal takes NAME=STEP, such as 'signup=POST /signup', not '{option}'. "
                "A name has up to 60 letters, digits, spaces and . : + - _"
            )
        goals.append(Goal(name, parse_step(step, [one for one in known if one not in OF_GOALS], "--goal")))
    if len(goals) > MOST_GOALS:
        raise UsageError(f"a job takes at most {MOST_GOALS} goals. Join some with a glob, as in 'order=/thanks/*'.")
    return tuple(goals)
