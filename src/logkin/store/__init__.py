"""The store: a folder of Parquet files that holds each line of its inputs once."""

from logkin.store.upkeep import info, prune

__all__ = ["info", "prune"]
