"""How much a process holds before it turns to the disk."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from logkin.base.errors import UsageError
from logkin.base.process_settings import is_tuned
from logkin.hits import Hits
from logkin.hits.arrays import MOST_ROWS
from logkin.hits.coded import VIEW_SIZE
from logkin.hits.table import LEAST_ROW_SIZE

ON_SPARK = 2_000_000_000  # the default for each worker, whose machine the driver cannot see
LIBRARIES = 235_000_000  # what Python, Polars and the blocks in progress take, whatever the job
SMALLEST_BUFFER = 10_000_000  # a smaller one would save little memory, and take very long
LARGEST_BUFFER = LEAST_ROW_SIZE * MOST_ROWS // 4  # so that the rows of any table can be numbered
BUFFERS = 5  # that the memory must hold, since rows are held, joined and worked on while the next ones are read
UNTUNED_SHARE = 0.6  # the share of `memory` to plan with where allocators keep freed memory, as in a Python program
OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def parse_size(memory: str | float) -> int:
    """The bytes that --memory stands for."""
    text = memory.strip() if isinstance(memory, str) else f"{memory}B"
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgt])(i?)b?|b)", text.lower())
    if not size or not float(size[1]):
        raise UsageError(f"--memory cannot read '{text}'. Use a size such as 500MB or 8GB.")
    base = 1024 if size[3] else 1000
    return int(float(size[1]) * base ** " kmgt".index(size[2] or " "))


def default_memory() -> int:
    """Half of what the process may use."""
    available: int = psutil.virtual_memory().available
    return min([available, *_cgroup_limits()]) // 2


def _cgroup_limits() -> Iterator[int]:
    """The limits of this process's cgroup and of those above it, as a container or a systemd unit has on Linux."""
    for line in _text_of(OWN_CGROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:
            root, files = CGROUPS, ["memory.max", "memory.high"]
        elif "memory" in controllers.split(","):  # the first version of cgroups
            root, files = CGROUPS / "memory", ["memory.limit_in_bytes"]
        else:
            continue
        group = Path(name.lstrip("/"))
        limits = (_text_of(root / folder / file).strip() for folder in (group, *group.parents) for file in files)
        yield from (int(limit) for limit in limits if limit.isdecimal())


def _text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def buffer_size(memory: int) -> int:
    """The bytes of rows that one step of a job may hold, if the process is to stay within `memory`."""
    memory = memory if is_tuned() else int(memory * UNTUNED_SHARE)
    return min(max((memory - LIBRARIES) // BUFFERS, SMALLEST_BUFFER), LARGEST_BUFFER)


def share_of(memory: str | int | None, share: float) -> int:
    """The `memory` for one of several jobs in a process, which share the libraries."""
    whole = default_memory() if memory is None else parse_size(memory)
    return min(whole, LIBRARIES + int(share * (whole - LIBRARIES)))


def size_of(item: object) -> int:
    """The bytes that an item's rows take."""
    if isinstance(item, Hits):
        return item.size
    if isinstance(item, np.ndarray):
        return item.nbytes
    if isinstance(item, pl.DataFrame):
        return int(item.estimated_size()) + VIEW_SIZE * len(item) * item.dtypes.count(pl.String())
    if isinstance(item, Mapping | tuple | list):
        return sum(map(size_of, item.values() if isinstance(item, Mapping) else item))
    return 0
