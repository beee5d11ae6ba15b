"""All kernels as one piece of object code. `library.py` runs this module as a program, which prints that code."""

from importlib import import_module
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.extending import register_jitable

from logkin.kernels.declare import HELPERS, KERNELS
from logkin.kernels.library import target_machine

MODULES = (
    "intrinsics",
    "line_scan",
    "hash_table",
    "tallies",
    "line_writer",
    "words",
    "walks",
    "shapes",
    "repeats",
    "bits",
    "texts",
)
# With these, compiled code raises nothing and allocates nothing, so it runs without Numba.
SETTINGS = {"error_model": "numpy", "_nrt": False, "boundscheck": False, "no_cfunc_wrapper": True}


def _declare_all() -> None:
    for name in MODULES:
        import_module(f"logkin.kernels.{name}")
    for function in HELPERS:
        register_jitable(forceinline=True, **SETTINGS)(function)


def compile_kernels(machine: Any) -> bytes:
    """Object code for this machine, in which each kernel is the C function `logkin_NAME`."""
    _declare_all()
    whole = llvm.parse_assembly("")
    for kernel in KERNELS:
        kinds = [numba.int64 if one is None else numba.types.CPointer(numba.from_dtype(one)) for one in kernel.dtypes]
        signature = numba.int64(*kinds)
        compiled = numba.njit(signature, no_cpython_wrapper=True, **SETTINGS)(kernel.function)
        whole.link_in(llvm.parse_assembly(compiled.inspect_llvm(signature.args)))
        inner = whole.get_function(compiled.overloads[signature.args].fndesc.mangled_name)
        whole.link_in(llvm.parse_assembly(_entry(f"logkin_{kernel.name}", inner)))
    return bytes(machine.emit_object(whole))


def _entry(name: str, inner: Any) -> str:
    """A C function around one of Numba's, which takes places for its result and its exception first.

    Numba's own `cfunc` would report exceptions, and so need Numba to be loaded.
    """
    kinds = [str(argument.type) for argument in inner.arguments]
    arguments = ", ".join(f"{kind} %a{number}" for number, kind in enumerate(kinds[2:]))
    return f"""
        declare i32 @"{inner.name}"({", ".join(kinds)})
        define i64 @{name}({arguments}) {{
            %result = alloca i64
            %exception = alloca ptr
            %status = call i32 @"{inner.name}"(ptr %result, ptr %exception, {arguments})
            %value = load i64, ptr %result
            ret i64 %value
        }}"""


if __name__ == "__main__":
    print(f"<code>{compile_kernels(target_machine()[0]).hex()}</code>")
