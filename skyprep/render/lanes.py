"""Eight floats at a time, as a Numba type that compiles to the processor's vector instructions.

LLVM does not vectorise loops that look up textures. `Lanes` take arithmetic and comparisons as
NumPy arrays do, mixed freely with numbers, and `lanes[i]` reads one. They exist only in kernels.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from skyprep.support.kernels import inlined

WIDTH = 8
Lanes: TypeAlias = Any
Flags: TypeAlias = Any
"""What comparing `Lanes` gives. They combine with `&` and `|`."""

_FLOAT, _INT, _LONG = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(_FLOAT, WIDTH), ir.VectorType(_INT, WIDTH)
_FAST = ("contract",)
# Callers leave out an intrinsic's first argument, which its declared type does not show.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _Vector(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"Vector{bits}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        element = _FLOAT if kind.bits == 32 else ir.IntType(1)
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


_LANES, _FLAGS = _Vector(32), _Vector(1)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Hand `emit` the builder and its arguments: numbers as lanes, and arrays as their memory."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def convert(value: Any, kind: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Number):
                return _spread(builder, context.cast(builder, value, kind, types.float32))
            return value

        return emit(builder, *map(convert, values, signature.args))

    return lower


def _define(operators: list[Any], takes: _Vector, gives: _Vector, emit: Callable[..., Any]) -> None:
    for each in operators:

        class Template(AbstractTemplate):
            def generic(self, args: Any, _: Any) -> Any:
                return gives(*args) if takes in args else None

        infer_global(each)(Template)
        for pair in (takes, takes), (takes, types.Number), (types.Number, takes):
            lower_builtin(each, *pair)(_lowering(emit))


def _call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, [value])


_define([operator.add, operator.iadd], _LANES, _LANES, lambda b, x, y: b.fadd(x, y, flags=_FAST))
_define([operator.sub, operator.isub], _LANES, _LANES, lambda b, x, y: b.fsub(x, y, flags=_FAST))
_define([operator.mul, operator.imul], _LANES, _LANES, lambda b, x, y: b.fmul(x, y, flags=_FAST))
_define([operator.truediv], _LANES, _LANES, lambda b, x, y: b.fdiv(x, y))
_define([operator.lt], _LANES, _FLAGS, lambda b, x, y: b.fcmp_ordered("<", x, y))
_define([operator.gt], _LANES, _FLAGS, lambda b, x, y: b.fcmp_ordered(">", x, y))
_define([operator.and_], _FLAGS, _FLAGS, lambda b, x, y: b.and_(x, y))
_define([operator.or_], _FLAGS, _FLAGS, lambda b, x, y: b.or_(x, y))


@infer_global(operator.getitem)
class _Item(AbstractTemplate):
    def generic(self, args: Any, _: Any) -> Any:
        return types.float32(_LANES, types.intp) if args[0] == _LANES else None


@lower_builtin(operator.getitem, _LANES, types.intp)
def _item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_element(*values)


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """Put one number in every lane."""
    return _LANES(value), _lowering(lambda builder, lanes: lanes)


@intrinsic
def where(_: Any, flags: Any, yes: Any, no: Any) -> Any:
    return _LANES(flags, yes, no), _lowering(lambda builder, *values: builder.select(*values))


@intrinsic
def any_of(_: Any, flags: Any) -> Any:
    def emit(builder: Any, flags: Any) -> Any:
        bits = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(flags, bits), bits(0))

    return types.boolean(flags), _lowering(emit)


@intrinsic
def floor(_: Any, value: Any) -> Any:
    return _LANES(value), _lowering(lambda builder, lanes: _call(builder, "floor", lanes))


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return _LANES(value), _lowering(lambda builder, lanes: _call(builder, "sqrt", lanes))


@intrinsic
def _power_of_two(_: Any, whole: Any) -> Any:
    def emit(builder: Any, whole: Any) -> Any:
        biased = builder.add(builder.fptosi(whole, _INTS), _INTS([127] * WIDTH))
        return builder.bitcast(builder.shl(biased, _INTS([23] * WIDTH)), _FLOATS)

    return _LANES(whole), _lowering(emit)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Read from a contiguous float32 array, counting as if it were flat."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _LANES(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.none(array, types.intp, lanes), lower


def _gather(builder: Any, data: Any, indices: Any, element: Any) -> Any:
    values = ir.VectorType(element, WIDTH)(None)
    for lane in map(_INT, range(WIDTH)):
        index = builder.zext(builder.extract_element(indices, lane), _LONG)
        values = builder.insert_element(values, builder.load(builder.gep(data, [index])), lane)
    return values


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """Read a flat float32 array at whole numbers below 2²⁴."""

    def emit(builder: Any, data: Any, indices: Any) -> Any:
        return _gather(builder, data, builder.fptosi(indices, _INTS), _FLOAT)

    return _LANES(array, indices), _lowering(emit)


@intrinsic
def corners(_: Any, cube: Any, side: Any, x: Any, y: Any, z: Any) -> Any:
    """Read the eight bytes of a uint64 cube's cells. It wraps, and its side is a power of two."""

    def emit(builder: Any, data: Any, *numbers: Any) -> Any:
        side, *place = (builder.fptosi(each, _INTS) for each in numbers)
        index, last = _INTS(None), builder.sub(side, _INTS([1] * WIDTH))
        for each in place:
            index = builder.add(builder.mul(index, side), builder.and_(each, last))
        words = builder.bitcast(_gather(builder, data, index, _LONG), ir.VectorType(_INT, 16))
        values = []
        for half in 0, 1:
            word = builder.shuffle_vector(words, words, _INTS(list(range(half, 16, 2))))
            for shift in 0, 8, 16, 24:
                byte = builder.lshr(word, _INTS([shift] * WIDTH))
                values.append(builder.sitofp(builder.and_(byte, _INTS([255] * WIDTH)), _FLOATS))
        return cgutils.pack_array(builder, values)

    return types.UniTuple(_LANES, 8)(cube, side, x, y, z), _lowering(emit)


@intrinsic
def least(_: Any, a: Any, b: Any) -> Any:
    return _LANES(a, b), _lowering(lambda on, a, b: on.select(on.fcmp_ordered("<", a, b), a, b))


@intrinsic
def most(_: Any, a: Any, b: Any) -> Any:
    return _LANES(a, b), _lowering(lambda on, a, b: on.select(on.fcmp_ordered(">", a, b), a, b))


@intrinsic
def mix(_: Any, a: Any, b: Any, share: Any) -> Any:
    def emit(on: Any, a: Any, b: Any, share: Any) -> Any:
        return on.fadd(a, on.fmul(on.fsub(b, a), share, flags=_FAST), flags=_FAST)

    return _LANES(a, b, share), _lowering(emit)


@inlined
def saturate(value: Lanes) -> Lanes:
    return least(most(value, 0), 1)


@inlined
def exp(value: Lanes) -> Lanes:
    """Good to about one part in a million."""
    twos = least(most(value * 1.44269504, -120), 120)
    whole = floor(twos + 0.5)
    x = (twos - whole) * 0.69314718
    tail = 1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720)))
    return (1 + x * (1 + x * (0.5 + x * tail))) * _power_of_two(whole)
