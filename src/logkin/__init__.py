"""Exact, fast analysis of web access logs, and common friends from friend lists."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from logkin.errors import LogkinError, LogkinWarning, RowsFound, UsageError
from logkin.forks import check_process

if TYPE_CHECKING:
    from logkin import friends, store
    from logkin.dashboard.notebook import Report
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
    "Report",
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

MODULES = {"describe_columns": "columns", "Report": "report"}  # in `jobs`, for the names that have none of their own


def _load(name: str) -> Any:
    """Load a job on first use, so that `logkin --help` does not wait for Polars."""
    if name not in __all__:
        raise AttributeError(f"module 'logkin' has no attribute {name!r}")
    check_process()  # loading a job runs Polars too
    if name in ("friends", "store"):
        return import_module(f"logkin.{name}")
    return getattr(import_module(f"logkin.jobs.{MODULES.get(name, name)}"), name)


if not TYPE_CHECKING:  # or a type checker would let any name pass
    __getattr__ = _load


def __dir__() -> list[str]:
    return __all__
