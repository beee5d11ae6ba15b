"""Exact, fast analysis of web access logs, and common friends from friend lists."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from logkin.errors import LogkinError, LogkinWarning, RowsFound, UsageError

if TYPE_CHECKING:
    from logkin import friends, store
    from logkin.jobs.blocklist import blocklist
    from logkin.jobs.clean import clean
    from logkin.jobs.columns import describe_columns
    from logkin.jobs.count import count
    from logkin.jobs.explain import explain
    from logkin.jobs.formats import formats
    from logkin.jobs.funnel import funnel
    from logkin.jobs.ingest import ingest
    from logkin.jobs.kpi import kpi
    from logkin.jobs.report import report
    from logkin.jobs.scan import scan
    from logkin.jobs.serve import serve
    from logkin.jobs.sql import sql

__all__ = [
    "LogkinError",
    "LogkinWarning",
    "RowsFound",
    "UsageError",
    "blocklist",
    "clean",
    "count",
    "describe_columns",
    "explain",
    "formats",
    "friends",
    "funnel",
    "ingest",
    "kpi",
    "report",
    "scan",
    "serve",
    "sql",
    "store",
]


def __getattr__(name: str) -> Any:
    """Load a job on first use, so that `logkin --help` does not wait for Polars."""
    if name in ("friends", "store"):
        return import_module(f"logkin.{name}")
    if name in __all__:
        return getattr(import_module(f"logkin.jobs.{name.removeprefix('describe_')}"), name)
    raise AttributeError(f"module 'logkin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
