"""Engines schedule steps. They know nothing of logs or friends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from logkin.engines.dataset import Engine
from logkin.engines.local import local_engine


@contextmanager
def open_engine(spark: Any = None) -> Iterator[Engine]:
    """This process, or Spark if given a master or a session."""
    if spark is None:
        with local_engine() as engine:
            yield engine
    else:
        from logkin.engines.spark import spark_engine

        with spark_engine(spark) as cluster:
            yield cluster
