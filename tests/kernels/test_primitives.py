"""The primitives' LLVM gives what their Python definitions give."""

import llvmlite.binding as llvm
import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from logkin.kernels import intrinsics  # noqa: F401
from logkin.kernels.primitives import first_newline, first_stop, mix, prefetch, put_word, word

WORD = st.integers(-(2**63), 2**63 - 1)


def use_all(text, stops, below, left, right):
    prefetch(text, 10**6)
    put_word(text, 67, mix(left, right))
    return first_stop(text, 1, stops, below) | first_newline(text, 2) << 8 | (word(text, 69) & 0xFFFFFFFFFF) << 16


compiled = numba.cfunc("int64(CPointer(uint8), int64, int64, int64, int64)")(use_all)


@given(
    st.lists(st.sampled_from(b"a" * 40 + b'\n"\0\xff '), min_size=80, max_size=80), st.sampled_from([0, 32]), WORD, WORD
)
def test_compiled_primitives_follow_their_definitions(text, below, left, right):
    one, other, stops = np.array(text, np.uint8), np.array(text, np.uint8), int.from_bytes(b'" \xff\xff', "little")
    pointer = one.ctypes.data_as(compiled.ctypes.argtypes[0])
    assert compiled.ctypes(pointer, stops, below, left, right) == use_all(other, stops, below, left, right)
    assert one.tolist() == other.tolist()


def test_only_portable_llvm_is_used():
    names = [function.name for function in llvm.parse_assembly(compiled.inspect_llvm()).functions]
    assert any(name.startswith("llvm.prefetch") for name in names)
    assert [name for name in names if name.startswith(("llvm.x86", "llvm.aarch64"))] == []
