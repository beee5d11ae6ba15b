"""Kernels check no bounds, so tests run them between pages that cannot be touched.

Each call runs twice on copies of its arrays: once with a forbidden page right after each, and once right before. A step
outside an array ends the process with a segmentation fault, and pytest names the test.
"""

import ctypes
import mmap
import sys

import numpy as np

from logkin.kernels.declare import Kernel

ARE_POSSIBLE = sys.platform != "win32"
LARGEST = 1 << 24  # bytes. A call with more runs as it is: copying would make the few large tests slow
unguarded_call = Kernel.__call__


def guarded_copy(array, at_end):
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE, access=mmap.ACCESS_COPY), np.uint8)
    for start in (0, mmap.PAGESIZE + size):
        assert protect(pages.ctypes.data + start, mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (size - array.nbytes if at_end else 0)
    copy = pages[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy, pages.ctypes.data + start


def guarded_call(kernel, *arguments):
    arrays = {id(one): one for one in arguments if isinstance(one, np.ndarray)}
    if sum(one.nbytes for one in arrays.values()) > LARGEST:
        return unguarded_call(kernel, *arguments)
    for argument, dtype in zip(arguments, kernel.dtypes, strict=True):
        assert dtype is None or (argument.dtype == dtype and argument.flags.c_contiguous)
    for at_end in (False, True):
        copies = {key: guarded_copy(array, at_end) for key, array in arrays.items()}
        result = kernel._compiled(*(copies[id(one)][1] if id(one) in copies else one for one in arguments))
    for key, array in arrays.items():
        if not np.array_equal(array, copies[key][0]):
            array[...] = copies[key][0]  # which fails for an array that is only to be read
    return result


if ARE_POSSIBLE:
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
