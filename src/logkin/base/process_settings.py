"""Settings for the whole process: its allocators, its open files and its garbage collector."""

import ctypes
import gc
import os
from contextlib import suppress

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
OPEN_FILES = 65_536
JEMALLOC = "_RJEM_MALLOC_CONF"  # Polars' allocator reads its settings here
RETURN_AT_ONCE = "oversize_threshold:0,dirty_decay_ms:100,muzzy_decay_ms:0"


def is_tuned() -> bool:
    """Whether the allocators give freed memory back at once."""
    return RETURN_AT_ONCE in os.environ.get(JEMALLOC, "")


def release_memory() -> None:
    """Give freed memory back to the system, now and from now on. glibc would keep it, where Polars cannot use it."""
    with suppress(AttributeError, OSError, TypeError):  # only glibc has these
        glibc = ctypes.CDLL(None)
        glibc.mallopt(M_MMAP_THRESHOLD, 4 << 20)  # a column's memory goes back when it is freed
        glibc.mallopt(M_TRIM_THRESHOLD, (32 if is_tuned() else 4) << 20)  # for each arena: a tuned process has few
        glibc.malloc_trim(0)


def reuse_memory(size: int) -> None:
    """Keep up to so much freed memory. Arrays that come and go then cost no page faults. Only the command does this."""
    with suppress(AttributeError, OSError, TypeError):
        if is_tuned():
            glibc = ctypes.CDLL(None)
            glibc.mallopt(M_MMAP_THRESHOLD, min(size // 8, 2**30))
            glibc.mallopt(M_TRIM_THRESHOLD, min(size, 2**30))


def tune_process() -> None:
    """Set the process up for the command, before Polars and NumPy load. The library leaves that to its caller."""
    # With few arenas, an allocator reuses what other threads have freed. That takes a fifth off the peak.
    arenas = (os.cpu_count() or 1) // 4 + 1
    os.environ[JEMALLOC] = f"narenas:{arenas},{RETURN_AT_ONCE}"  # a parent that uses Polars has left its own settings
    with suppress(AttributeError, OSError, TypeError):  # only glibc has this
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, arenas)
    release_memory()
    with suppress(ImportError, ValueError, OSError):  # a job keeps its logs open, and there may be thousands
        import resource

        now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(now, min(most, OPEN_FILES)), most))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that spin, and that no job uses
    gc.set_threshold(30_000)  # loading the libraries makes many objects, and none of them is garbage
