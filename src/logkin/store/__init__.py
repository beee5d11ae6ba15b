"""The store: a folder of Parquet files that holds each request of its inputs once."""

from logkin.store.repairs import check, repair
from logkin.store.upkeep import info, prune, remove

__all__ = ["check", "info", "prune", "remove", "repair"]
