"""The primitives in portable LLVM. Only the compiler imports this."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from logkin.kernels import primitives

I8, I32, I64, I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))


def _in_place_of(primitive: Callable[..., Any], result: Any) -> Callable[[Callable[..., Any]], None]:
    """Have kernels call `emit(builder, *arguments)` for a primitive. Integers arrive with 64 bits."""

    def register(emit: Callable[..., Any]) -> None:
        def typer(first: Any, second: Any, third: Any = None, fourth: Any = None) -> Any:
            return result

        def lower(context: Any, builder: Any, signature: Any, arguments: list[Any]) -> Any:
            widened = [
                context.cast(builder, value, kind, types.int64) if isinstance(kind, types.Integer) else value
                for value, kind in zip(arguments, signature.args, strict=True)
            ]
            return emit(builder, *widened) or context.get_dummy_value()

        type_callable(primitive)(lambda _: typer)
        lower_builtin(primitive, types.VarArg(types.Any))(lower)

    return register


def _pointer(builder: Any, array: Any, at: Any, pointee: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), pointee.as_pointer())


def _repeated(builder: Any, value: Any, width: int) -> Any:
    """A vector with the lowest byte of `value` in every lane."""
    one = builder.insert_element(ir.VectorType(I8, width)(ir.Undefined), builder.trunc(value, I8), I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(I32, width)([0] * width))


def _first_true(builder: Any, lanes: Any, width: int) -> Any:
    """The smallest of the true lanes' numbers. Arm has no instruction that makes a bit mask of lanes, but has this."""
    vector = ir.VectorType(I8, width)
    places = builder.select(lanes, vector(list(range(width))), vector([width] * width))
    name = f"llvm.vector.reduce.umin.v{width}i8"
    smallest = cgutils.get_or_insert_function(builder.module, ir.FunctionType(I8, [vector]), name)
    return builder.zext(builder.call(smallest, [places]), I64)


@_in_place_of(primitives.word, types.int64)
def _word(builder: Any, text: Any, at: Any) -> Any:
    return builder.load(_pointer(builder, text, at, I64), align=1)


@_in_place_of(primitives.put_word, types.none)
def _put_word(builder: Any, text: Any, at: Any, value: Any) -> None:
    builder.store(value, _pointer(builder, text, at, I64), align=1)


@_in_place_of(primitives.first_stop, types.int64)
def _first_stop(builder: Any, text: Any, at: Any, stops: Any, below: Any) -> Any:
    ahead = builder.load(_pointer(builder, text, at, ir.VectorType(I8, 32)), align=1)
    found = builder.icmp_unsigned("<", ahead, _repeated(builder, below, 32))
    for shift in (0, 8, 16, 24):
        stop = _repeated(builder, builder.lshr(stops, I64(shift)), 32)
        found = builder.or_(found, builder.icmp_unsigned("==", ahead, stop))
    return _first_true(builder, found, 32)


@_in_place_of(primitives.first_newline, types.int64)
def _first_newline(builder: Any, text: Any, at: Any) -> Any:
    ahead = builder.load(_pointer(builder, text, at, ir.VectorType(I8, 64)), align=1)
    return _first_true(builder, builder.icmp_unsigned("==", ahead, _repeated(builder, I64(ord("\n")), 64)), 64)


@_in_place_of(primitives.mix, types.int64)
def _mix(builder: Any, left: Any, right: Any) -> Any:
    product = builder.mul(builder.zext(left, I128), builder.zext(right, I128))
    return builder.xor(builder.trunc(product, I64), builder.trunc(builder.lshr(product, I128(64)), I64))


@_in_place_of(primitives.lowest_bit, types.int64)
def _lowest_bit(builder: Any, bits: Any, none: Any) -> Any:
    return builder.select(builder.icmp_unsigned("==", bits, I64(0)), none, builder.cttz(bits, ir.IntType(1)(1)))


@_in_place_of(primitives.prefetch, types.none)
def _prefetch(builder: Any, array: Any, at: Any) -> None:
    address = _pointer(builder, array, at, I8)
    kind = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
    for_reading, into_every_cache, as_data = I32(0), I32(3), I32(1)
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [address, for_reading, into_every_cache, as_data])
