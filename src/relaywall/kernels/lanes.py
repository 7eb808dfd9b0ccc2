"""Sixteen float32 lanes as one numba value, so that kernels vectorise by construction.

LLVM maps a value to one AVX-512 register, two of AVX2 or four of NEON. Loads and stores
are unchecked: callers pad the last axis to whole blocks with `padded`.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, LANES)


def padded(count: int) -> int:
    """The least whole number of blocks' worth of lanes that holds `count`."""
    return -(-count // LANES) * LANES


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(order)), list(order))
    return builder.shuffle_vector(first, second, mask)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.Constant(_FLOATS, None), scalar, _INDEX(0))
    return _shuffle(builder, single, single, [0] * LANES)


def _lanewise(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    """An intrinsic of one or two arguments, each lanes or a number that fills them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    if emit.__code__.co_argcount == 2:
        return intrinsic(lambda typing, a: (result(a), generate))
    return intrinsic(lambda typing, a, b: (result(a, b), generate))


def _call(builder: Any, name: str, values: list[Any], result: Any = _FLOATS) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, values, fastmath=("nnan",))


def _define_operator(symbols: tuple[Any, Any], instruction: str) -> None:
    """Lowered directly: an overload would compile a function for each pair of types."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b = (
            _widen(context, builder, *each) for each in zip(values, signature.args, strict=True)
        )
        return getattr(builder, instruction)(a, b, flags=["contract"])

    for symbol in symbols:
        type_callable(symbol)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
        for kinds in (
            (_LanesType, _LanesType),
            (_LanesType, types.Number),
            (types.Number, _LanesType),
        ):
            lower_builtin(symbol, *kinds)(generate)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv, operator.itruediv), "fdiv")


def _permute(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    # LLVM has no portable variable shuffle, and goes through memory for the plain version.
    values, places = arguments
    features = context.codegen().magic_tuple()[2].split(",")
    indices = builder.and_(builder.fptosi(places, _INDICES), ir.Constant(_INDICES, [15] * LANES))
    if "+avx512f" in features:
        return _call(builder, "x86.avx512.permvar.sf.512", [values, indices])
    if "+avx2" in features:
        halves = range(8), range(8, 16)
        picked = []
        for source in (_shuffle(builder, values, values, half) for half in halves):
            wanted = (_shuffle(builder, indices, indices, half) for half in halves)
            low, high = (
                _call(builder, "x86.avx2.permps", [source, w], source.type) for w in wanted
            )
            picked.append(_shuffle(builder, low, high, range(LANES)))
        in_first = builder.icmp_signed("<", indices, ir.Constant(_INDICES, [8] * LANES))
        return builder.select(in_first, *picked)
    result = ir.Constant(_FLOATS, None)
    for each in map(_INDEX, range(LANES)):
        value = builder.extract_element(values, builder.extract_element(indices, each))
        result = builder.insert_element(result, value, each)
    return result


def _any_less(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _zip(start: int) -> list[int]:
    return [start + lane // 2 + LANES * (lane % 2) for lane in range(LANES)]


fill = _lanewise(lambda builder, a: a)
root = _lanewise(lambda builder, a: _call(builder, "sqrt.v16f32", [a]))
floor = _lanewise(lambda builder, a: _call(builder, "floor.v16f32", [a]))
least = _lanewise(
    lambda builder, a: _call(builder, "vector.reduce.fmin.v16f32", [a], ir.FloatType()),
    types.float32,
)
total = _lanewise(
    lambda builder, a: builder.call(
        cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOATS]),
            "llvm.vector.reduce.fadd.v16f32",
        ),
        [ir.FloatType()(0), a],
        fastmath=("reassoc",),
    ),
    types.float32,
)
larger = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
is_less = _lanewise(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<", a, b), _FLOATS))
any_less = _lanewise(_any_less, types.boolean)
zip_low = _lanewise(lambda builder, a, b: _shuffle(builder, a, b, _zip(0)))
zip_high = _lanewise(lambda builder, a, b: _shuffle(builder, a, b, _zip(LANES // 2)))
evens = _lanewise(lambda builder, a, b: _shuffle(builder, a, b, range(0, 2 * LANES, 2)))
odds = _lanewise(lambda builder, a, b: _shuffle(builder, a, b, range(1, 2 * LANES, 2)))


@intrinsic
def permute(typing: Any, values: Any, places: Any) -> Any:
    """For each lane, the lane of `values` at its place, a whole number taken modulo 16."""
    return _LANES(_LANES, _LANES), _permute


@intrinsic
def lane(typing: Any, value: Any, index: Any) -> Any:
    """One lane of a value."""
    return types.float32(value, index), lambda _, builder, __, pair: builder.extract_element(*pair)


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    array_kind, index_kind = kinds[:2]
    array = context.make_array(array_kind)(context, builder, values[0])
    pairs = zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True)
    index = [context.cast(builder, *pair, types.intp) for pair in pairs]
    return cgutils.get_item_pointer(context, builder, array_kind, array, index)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes that start at a tuple index and run along the last axis."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _address(context, builder, signature.args, values)
        return builder.load(builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)

    return _LANES(array, index), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write lanes where `load` would read them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _address(context, builder, signature.args, values)
        builder.store(values[2], builder.bitcast(pointer, _FLOATS.as_pointer()), align=4)

    return types.void(array, index, _LANES), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start moving the lanes at a tuple index into the cache. Any address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = builder.bitcast(
            _address(context, builder, signature.args, values), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, _INDEX(0), _INDEX(2), _INDEX(1)])

    return types.void(array, index), generate


@intrinsic
def add_two(typing: Any, array: Any, index: Any, source: Any, source_index: Any) -> Any:
    """Add two neighbouring elements of `source` to two of `array`, as one load and one store."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        two = ir.VectorType(ir.FloatType(), 2).as_pointer()
        target, addend = (
            builder.bitcast(
                _address(context, builder, signature.args[k : k + 2], values[k : k + 2]), two
            )
            for k in (0, 2)
        )
        total = builder.fadd(builder.load(target, align=4), builder.load(addend, align=4))
        builder.store(total, target, align=4)

    return types.void(array, index, source, source_index), generate
