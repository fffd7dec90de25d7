"""Four floats that the processor adds or multiplies at once. numba does not find this by itself."""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from icthmc_dsl.engine.compilation.jit import compiled_as
from icthmc_dsl.model.arrays import Floats

Lanes = Floats  # WIDTH of them
WIDTH = 4
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(array, numba.int64), generate


@compiled_as(_load)
def load(array: Floats, index: int) -> Lanes:
    return array.flat[index : index + WIDTH]


def _store(_: Any, array: Any, index: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return numba.void(array, numba.int64, _LANES), generate


@compiled_as(_store)
def store(array: Floats, index: int, values: Lanes) -> None:
    array.flat[index : index + WIDTH] = values


def _vector(builder: Any, values: Any) -> Any:
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for place, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INDEX(place))
    return vector


def _lanes(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return _LANES(*[numba.float64] * WIDTH), lambda _, builder, __, arguments: _vector(builder, arguments)


@compiled_as(_lanes)
def lanes(a: float, b: float, c: float, d: float) -> Lanes:
    return np.array([a, b, c, d])


def _lane(_: Any, values: Any, place: Any) -> Any:
    return numba.float64(_LANES, numba.int64), lambda _, builder, __, both: builder.extract_element(*both)


@compiled_as(_lane)
def lane(values: Lanes, place: int) -> float:
    return values[place]


def _smaller(_: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, both: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *both), *both)

    return _LANES(_LANES, _LANES), generate


@compiled_as(_smaller)
def smaller(first: Lanes, second: Lanes) -> Lanes:
    return np.where(first < second, first, second)


def _none_negative(_: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        failing = builder.fcmp_unordered("<", arguments[0], ir.Constant(_VECTOR, None))
        return cgutils.is_null(builder, builder.bitcast(failing, ir.IntType(WIDTH)))

    return numba.boolean(_LANES), generate


@compiled_as(_none_negative)
def none_negative(values: Lanes) -> bool:
    """False for NaN too."""
    return bool((values >= 0).all())


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda left, right: _LANES if right == _LANES and left in (_LANES, numba.float64) else None

    @lower_builtin(operation, _Lanes, _Lanes)
    @lower_builtin(operation, numba.float64, _Lanes)
    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        spread = left if signature.args[0] == _LANES else _vector(builder, [left] * WIDTH)
        return getattr(builder, instruction)(spread, right)


# These work on two lanes, or on a float and lanes.
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
