"""The keywords of each public function, for editors and type checkers. None always stands for the default.

Each is the command's option of the same name, which `logkin COMMAND --help` explains.
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from functools import wraps
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, cast

import polars as pl

from logkin.base.errors import check_names
from logkin.base.forks import check_process
from logkin.options.values import Names, PathLike, Paths, with_polars_frames

F = TypeVar("F", bound=Callable[..., Any])

Texts: TypeAlias = str | Iterable[str]  # of an option that can be repeated
Time: TypeAlias = str | date  # or a datetime
TableFormat: TypeAlias = Literal["table", "csv", "tsv", "json", "jsonl", "parquet", "xlsx"]
Spark: TypeAlias = Any  # a master's name, or a SparkSession


def public(keywords: Any, *, has_output: bool = True) -> Callable[[F], F]:
    """A function of the API. It refuses any other keyword, and its signature lists all of these."""
    known = {**keywords.__annotations__, **({"output": PathLike | None} if has_output else {})}

    def decorate(function: F) -> F:
        own = inspect.signature(function).parameters
        named = [one for one in own.values() if one.kind != one.VAR_KEYWORD]
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in known.items()
            if name not in own
        ]

        @wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            check_process()
            check_names("option", options, [one.name for one in (*named, *shared) if one.kind != one.VAR_POSITIONAL])
            given = {name: value for name, value in options.items() if value is not None}
            return function(*map(with_polars_frames, arguments), **given)

        checked.__signature__ = inspect.signature(function).replace(parameters=[*named, *shared])  # type: ignore[attr-defined]
        return cast(F, checked)

    return decorate


class NoKeywords(TypedDict):
    pass


class _Cells(TypedDict, total=False):
    overwrite: bool
    no_header: bool
    raw: bool


class TableOutput(_Cells, total=False):
    format: TableFormat | None


class _Times(TypedDict, total=False):
    time_format: str | None


class _OnSpark(TypedDict, total=False):
    spark: Spark


class _Lines(TypedDict, total=False):
    log_format: str | None
    log_tz: str | None
    trust_proxy: Texts | None
    encoding: str | None
    config: PathLike | None
    anonymize: bool


class _Inputs(_Lines, total=False):
    tz: str | None
    keep_copies: bool
    memory: str | int | None


class _Rejects(TypedDict, total=False):
    rejects: PathLike | None
    strict: bool


class _Filters(_Inputs, total=False):
    since: Time | None
    until: Time | None
    period: str | None
    where: str | pl.Expr | None
    exclude: Texts | None
    site: Texts | None
    kind: Texts | None
    bot: Texts | None
    goal: Texts | None
    geoip: Paths | None
    robots: PathLike | None


class Scan(_Filters, _Rejects, _OnSpark):
    pass


class Count(Scan, TableOutput, _Times, total=False):
    by: Names | None
    metrics: Names | None
    sort: Names | None
    limit: int | None
    compare: str | None
    having: str | None
    fill: bool
    fail_if_any: bool


class Clean(Scan, TableOutput, _Times, total=False):
    fields: Names | None
    unique: bool
    sort: bool
    limit: int | None


class Report(Scan, _Times, total=False):
    format: Literal["table", "html", "markdown", "json", "xlsx"] | None
    title: str | None
    each: str | None
    panel: Names | None
    show_ips: bool
    follow: bool


class Serve(_Filters):
    pass


class Kpi(Scan, TableOutput, total=False):
    page: Texts | None
    pages: PathLike | None


class Explain(Scan, TableOutput, _Times, total=False):
    metric: Names | None
    between: Sequence[Time] | None
    recent: str | None
    fail_if_any: bool


class Funnel(Scan, TableOutput, _Times, total=False):
    step: Texts | None
    by: Names | None


class Blocklist(Scan, _Cells, _Times, total=False):
    format: Literal["plain", "nginx", "apache", "nftables"] | TableFormat | None
    allow: Names | None


class Sql(_Filters, _Rejects, TableOutput, _Times, total=False):
    tables: Mapping[str, pl.DataFrame | pl.LazyFrame] | None


class Formats(_Lines, TableOutput):
    pass


class Ingest(_Inputs, _Rejects):
    pass


class Info(TableOutput, total=False):
    inputs: bool


class _Graph(_Cells, total=False):
    graph_format: Literal["colon", "lists", "edges", "wide"] | None
    columns: Names | None
    encoding: str | None
    undirected: bool
    directed: bool


class Summary(_Graph, TableOutput):
    pass


class Common(_Graph, _OnSpark, total=False):
    format: Literal["svg"] | TableFormat | None


class Followers(Summary, _OnSpark, total=False):
    user: object  # a name, or several


class _Limits(Followers, total=False):
    max_followers: int | None
    max_pairs: int


class Pairs(_Limits, total=False):
    min: int
    counts_only: bool
    linked: bool
    sort: Literal["count"] | None
    limit: int | None


class Suggest(_Limits, total=False):
    top: int
    score: Literal["common", "jaccard", "adamic-adar"]
    why: bool
