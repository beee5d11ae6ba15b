"""Kernels check no bounds, so tests run them between pages that cannot be touched.

Each call runs twice on copies of its arrays: once with a forbidden page right after each, and once right before. A step
outside an array ends the process with a segmentation fault, and pytest names the test.
"""

import ctypes
import mmap
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import numpy as np

from logkin.kernels.declare import Kernel

ARE_POSSIBLE = sys.platform != "win32"
LARGEST = 1 << 24  # bytes. A call with more runs as it is: copying would make the few large tests slow
unguarded_call = Kernel.__call__


_spare = defaultdict(list)  # rooms that are not in use, by size. To map and protect one takes longer than most kernels


@contextmanager
def room_for(array):
    """Pages between two forbidden ones."""
    size = max(1 << array.nbytes.bit_length(), mmap.PAGESIZE)
    try:
        room = _spare[size].pop()
    except IndexError:
        pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE, access=mmap.ACCESS_COPY), np.uint8)
        for start in (0, mmap.PAGESIZE + size):
            assert protect(pages.ctypes.data + start, mmap.PAGESIZE, 0) == 0
        room = pages[mmap.PAGESIZE : -mmap.PAGESIZE], pages.ctypes.data + mmap.PAGESIZE
    yield room
    _spare[size].append(room)


def guarded_copy(array, room, at_end):
    pages, address = room
    start = len(pages) - array.nbytes if at_end else 0
    copy = np.ndarray(array.shape, array.dtype, pages, start)
    copy[...] = array
    return copy, address + start


def guarded_call(kernel, *arguments):
    arrays = {id(one): one for one in arguments if isinstance(one, np.ndarray)}
    if sum(one.nbytes for one in arrays.values()) > LARGEST:
        return unguarded_call(kernel, *arguments)
    for argument, dtype in zip(arguments, kernel.dtypes, strict=True):
        assert dtype is None or (argument.dtype == dtype and argument.flags.c_contiguous)
    with ExitStack() as stack:
        rooms = {key: stack.enter_context(room_for(array)) for key, array in arrays.items()}
        for at_end in (False, True):
            copies = {key: guarded_copy(array, rooms[key], at_end) for key, array in arrays.items()}
            result = kernel._compiled(*(copies[id(one)][1] if id(one) in copies else one for one in arguments))
        for key, array in arrays.items():
            if (array != copies[key][0]).any():
                array[...] = copies[key][0]  # which fails for an array that is only to be read
    return result


if ARE_POSSIBLE:
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
