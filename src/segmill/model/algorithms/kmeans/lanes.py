"""Explicit vectors for numba, whose own vectorizer will not keep a tile's sums in registers.

A `Lanes` value is as wide as several registers, and LLVM splits it to suit the CPU at hand.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from segmill.model.algorithms.kmeans.tiles import TILE

# numba's own annotation keeps the typing context among the arguments, which no caller passes.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class Lanes(types.Type):
    """TILE float32 values, or HALF_TILE float64 values."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype, self.count = dtype, TILE * 32 // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    vector = context.get_value_type(Lanes(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [args[1]]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The values from a flat offset on, in a C-ordered array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, number = cgutils.voidptr_t, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_address(context, builder, signature, args), pointer)
        for_reading, all_levels, as_data = number(0), number(3), number(1)
        builder.call(function, [address, for_reading, all_levels, as_data])

    return types.void(array, types.intp), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        first = builder.insert_element(vector(None), args[0], cgutils.int32_t(0))
        zeros = ir.VectorType(cgutils.int32_t, vector.count)(None)
        return builder.shuffle_vector(first, first, zeros)

    return Lanes(value)(value), emit


def _lanewise(build: Callable[..., Any]) -> Any:
    """An intrinsic that takes and returns `Lanes`, from a function that builds its code."""

    def typed(_: Any, *values: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return build(builder, *cgutils.unpack_tuple(builder, args[0]))

        return values[0](types.StarArgTuple.from_types(values)), emit

    return intrinsic(typed)


@_lanewise
def add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b)


@_lanewise
def subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b)


@_lanewise
def multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b)


@_lanewise
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c, in one instruction where the CPU has one."""
    return builder.fadd(builder.fmul(a, b, flags=("contract",)), c, flags=("contract",))


@_lanewise
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_lanewise
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_lanewise
def where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _comparison(operator: str) -> Any:
    """An intrinsic that sets one bit for each lane where the operator holds or meets a NaN."""

    def typed(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            bits = builder.bitcast(builder.fcmp_unordered(operator, *args), ir.IntType(a.count))
            return builder.zext(bits, ir.IntType(64))

        return types.int64(a, b), emit

    return intrinsic(typed)


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    """The first lane whose bit is set."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return bits(bits), emit


differing_bits = _comparison("!=")
at_most_bits = _comparison("<=")
