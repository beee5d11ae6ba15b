"""Engines schedule steps. They know nothing of logs or friends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from logkin.engines.dataset import Engine
from logkin.engines.local import local_engine
from logkin.engines.memory import ON_SPARK, buffer_size, default_memory, parse_size


@contextmanager
def open_engine(spark: Any = None, memory: str | int | None = None) -> Iterator[Engine]:
    """The engine of this process, or Spark if given a master or a session. `memory` is for each process."""
    if memory is None:
        memory = default_memory() if spark is None else ON_SPARK
    with local_engine(buffer_size(parse_size(memory))) as engine:
        if spark is None:
            yield engine
        else:
            from logkin.engines.spark import spark_engine

            with spark_engine(spark, engine) as cluster:
                yield cluster
