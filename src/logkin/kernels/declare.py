"""How a function becomes a kernel. Numba is not imported here: that takes longer than most jobs."""

import ctypes
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from logkin.kernels.library import address_of

Bytes: TypeAlias = NDArray[np.uint8]
Codes: TypeAlias = NDArray[np.uint32]  # also numbers of rows
Spans: TypeAlias = NDArray[np.int32]  # places in a block of text
Numbers: TypeAlias = NDArray[np.int64]
ELEMENTS: dict[Any, type] = {Bytes: np.uint8, Codes: np.uint32, Spans: np.int32, Numbers: np.int64}

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])

KERNELS: list["Kernel[...]"] = []
HELPERS: list[Callable[..., Any]] = []


class Kernel(Generic[P]):
    """A function of integers and arrays that returns an integer. A call runs its machine code, and frees the GIL."""

    def __init__(self, function: Callable[P, int]) -> None:
        self.function = function
        self.name = function.__name__
        kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
        self.dtypes = [None if kind is int else np.dtype(ELEMENTS[kind]) for kind in kinds]

    @cached_property
    def _compiled(self) -> Callable[..., int]:
        return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(self.dtypes))(address_of(self.name))

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> int:
        return self._compiled(*map(_as_integer, arguments, self.dtypes))


def _as_integer(argument: Any, dtype: np.dtype[Any] | None) -> Any:
    if dtype is None:
        return argument
    if argument.dtype != dtype or not argument.flags.c_contiguous:
        raise TypeError(f"a kernel needs a contiguous array of {dtype}")
    return argument.ctypes.data


def kernel(function: Callable[P, int]) -> Kernel[P]:
    declared = Kernel(function)
    KERNELS.append(declared)
    return declared


def helper(function: F) -> F:
    """A function that kernels call. It is compiled into them."""
    HELPERS.append(function)
    return function
