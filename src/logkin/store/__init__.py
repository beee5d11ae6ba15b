"""The store: a folder of Parquet files that holds each request of its inputs once."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logkin.commands.store_repairs import check, repair
    from logkin.commands.store_upkeep import info, prune, remove

__all__ = ["check", "info", "prune", "remove", "repair"]


def _load(name: str) -> Any:
    """The commands are loaded on first use, so that a query does not wait for them."""
    if name not in __all__:
        raise AttributeError(f"module 'logkin.store' has no attribute {name!r}")
    return getattr(
        import_module(f"logkin.commands.store_{'repairs' if name in ('check', 'repair') else 'upkeep'}"), name
    )


if not TYPE_CHECKING:
    __getattr__ = _load
