"""Formulas in variables that get their values later: loop variables, `first`, `last` and covariates.

A formula runs once over whole arrays of floats, with an estimate of its rounding error. The few
entries where rounding could matter, such as `0.3 - 0.1 * i` at 3, are then redone exactly.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.model.arrays import EPSILON, Floats
from icthmc_dsl.model.formulas import arithmetic, special
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.records import dataclass

Values = Mapping[str, NDArray]
T = TypeVar("T")


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True, eq=False)
class Operation:
    """One operator on all its operands (as `if` or a lookup), or operators between them, from the left."""

    operators: tuple[Operator, ...]
    operands: tuple["Expression", ...]
    span: Span


Expression = Fraction | Variable | Operation


class NoValue(ModelError):
    """`place` is the first entry at which the formula has none."""

    def __init__(self, *diagnostics: Diagnostic, place: int = 0) -> None:
        super().__init__(*diagnostics)
        self.place = place


def fold(
    expression: Expression,
    leaf: Callable[[Fraction | Variable], T],
    apply: Callable[[Operator, Span, Sequence[T]], T],
    truth: Callable[[T], bool | None] = lambda _: None,
) -> T:
    """The formula's value in any arithmetic.

    Where `truth` can tell whether a condition holds, what `if`, `and` and `or` do not need is left
    alone, so that `i > 0 and 1 / i < x` is safe.
    """
    if not isinstance(expression, Operation):
        return leaf(expression)
    operators, span = expression.operators, expression.span
    first, *others = expression.operands
    result = fold(first, leaf, apply, truth)
    if operators == ("if",):
        if (holds := truth(result)) is not None:
            return fold(others[0] if holds else others[1], leaf, apply, truth)
        return apply("if", span, [result, *(fold(branch, leaf, apply, truth) for branch in others)])
    if not others or isinstance(operators[0], LookupTable):
        return apply(operators[0], span, [result, *(fold(each, leaf, apply, truth) for each in others)])
    for name, operand in zip(operators, others, strict=True):
        if name in ("and", "or") and truth(result) is (name == "or"):
            break
        result = apply(name, span, [result, fold(operand, leaf, apply, truth)])
    return result


def variables_of(expression: Expression) -> frozenset[str]:
    return fold(
        expression,
        lambda leaf: frozenset([leaf.name] if isinstance(leaf, Variable) else []),
        lambda _name, _span, operands: frozenset().union(*operands),
    )


def parts_of(expression: Expression) -> Iterator[Expression]:
    """Each before its own parts."""
    yield expression
    for operand in expression.operands if isinstance(expression, Operation) else ():
        yield from parts_of(operand)


def with_variables(expression: Expression, change: Callable[[Variable], Expression]) -> Expression:
    """With something else in place of each variable, and nothing worked out."""
    if isinstance(expression, Operation):
        return replace(
            expression, operands=tuple(with_variables(each, change) for each in expression.operands)
        )
    return change(expression) if isinstance(expression, Variable) else expression


def parts_without(names: Collection[str], expression: Expression) -> Iterator[Expression]:
    """The largest parts that have none of these variables. Each is 0 where such a part's `if` skips it."""
    if variables_of(expression).isdisjoint(names):
        yield expression
    elif isinstance(expression, Operation):
        condition = expression.operands[0]
        is_guard = expression.operators == ("if",) and variables_of(condition).isdisjoint(names)
        for place, operand in enumerate(expression.operands):
            for part in parts_without(names, operand):
                branches = (part, Fraction(0)) if place == 1 else (Fraction(0), part)
                yield replace(expression, operands=(condition, *branches)) if is_guard and place else part


def operators_of(expression: Expression) -> frozenset[Operator]:
    return fold(
        expression, lambda _: frozenset[Operator](), lambda name, _, inner: frozenset([name]).union(*inner)
    )


def spelling(expression: Expression) -> Hashable:
    """Equal for formulas that are written alike."""
    if isinstance(expression, Operation):
        return expression.operators, *map(spelling, expression.operands)
    return expression


def operation(operators: Sequence[Operator], operands: Sequence[Expression], span: Span) -> Expression:
    """As written, with nothing worked out."""
    return Operation(tuple(operators), tuple(operands), span) if operators else operands[0]


def operate(operators: Sequence[Operator], operands: Sequence[Expression], span: Span) -> Expression:
    """The operation, or its exact value if it has no variables."""
    written = operation(operators, operands, span)
    return _exact(written, {}, 0) if all(type(x) is Fraction for x in operands) else written


def simplify(expression: Expression) -> Expression:
    """With its constant parts worked out. Raises ModelError if one that is always needed has no value."""
    if not isinstance(expression, Operation):
        return expression
    operators, span = expression.operators, expression.span
    if operators[0] not in ("if", "and", "or"):
        return operate(operators, [simplify(operand) for operand in expression.operands], span)
    condition = simplify(expression.operands[0])
    guarded = expression.operands[1:]
    if not isinstance(condition, Fraction):
        return Operation(operators, (condition, *map(_simplify_if_defined, guarded)), span)
    if operators[0] == "if":
        return simplify(guarded[0] if condition else guarded[1])
    for place, operand in enumerate(guarded):
        if not isinstance(condition, Fraction):
            return simplify(Operation(operators[place:], (condition, *guarded[place:]), span))
        if bool(condition) == (operators[place] == "or"):
            break
        condition = simplify(operand)
    return condition


def _simplify_if_defined(expression: Expression) -> Expression:
    try:
        return simplify(expression)
    except ModelError:
        return expression  # it raises again wherever it turns out to be needed


def evaluate(expression: Expression, values: Values, size: int) -> Floats:
    """Right to about 12 digits, with exact signs, floors and comparisons. Raises ModelError."""
    if isinstance(expression, Variable):
        return values[expression.name]
    if not isinstance(expression, Operation):
        return np.full(size, float(expression))
    result, error = estimate(expression, values)
    inexact = np.flatnonzero(~(error <= 1e-12 * np.abs(result)))
    if len(inexact):
        # A million rows may sit on the same threshold, so each distinct input is redone once.
        inputs = np.column_stack([values[name][inexact] for name in sorted(variables_of(expression))])
        _, firsts, kinds = np.unique(inputs, axis=0, return_index=True, return_inverse=True)
        exact = np.empty(len(firsts))
        for kind in np.argsort(firsts):
            place = int(inexact[firsts[kind]])
            try:
                exact[kind] = _exact(expression, values, place)
            except ModelError as failure:
                raise NoValue(*failure.diagnostics, place=place) from None
        result[inexact] = exact[kinds.ravel()]
    return result


def evaluate_exactly(expression: Expression, values: Values, size: int) -> list[Fraction]:
    if isinstance(expression, Fraction):
        return [expression] * size
    return [_exact(expression, values, place) for place in range(size)]


def _exact(expression: Expression, values: Values, place: int) -> Fraction:
    def leaf(item: Fraction | Variable) -> Fraction:
        return arithmetic.meant_by(float(values[item.name][place])) if isinstance(item, Variable) else item

    return fold(expression, leaf, lambda name, span, operands: arithmetic.apply(name, span, *operands), bool)


_ROUNDING: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "mod": np.mod,
    **special.FUNCTIONS,
}
COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    "=": np.equal,
    "!=": np.not_equal,
    ">=": np.greater_equal,
    ">": np.greater,
}
STEPS = (*COMPARISONS, "and", "or", "not", "floor")  # flat wherever they have a slope
IN_FLOATS: dict[str, Callable[..., Any]] = {
    **_ROUNDING,
    **COMPARISONS,
    "negate": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.minimum,
    "or": np.maximum,
    "not": lambda truth: 1 - truth,
}
_Estimate = tuple[Any, Any]


def estimate(expression: Operation, values: Values) -> tuple[Floats, Floats]:
    """The values in floats, and about how far off each may be: NaN where floats cannot tell."""
    with np.errstate(all="ignore"):
        return fold(expression, lambda leaf: _estimate_leaf(leaf, values), _apply)


def _estimate_leaf(leaf: Fraction | Variable, values: Values) -> _Estimate:
    if isinstance(leaf, Variable):
        value = values[leaf.name].astype(np.float64, copy=False)
        return value, _rounding_error(value, True)
    number = np.float64(leaf)
    return number, 0.0 if leaf.denominator == 1 and int(number) == leaf else abs(number) * EPSILON


def _rounding_error(value: Any, has_exact_operands: Any) -> Any:
    size = np.abs(value)
    return size * EPSILON * ~(has_exact_operands & (np.floor(value) == value) & (size < 2.0**53))


def _apply(name: Operator, _span: Span, operands: Sequence[_Estimate]) -> _Estimate:
    if isinstance(name, LookupTable):
        return _look_up(name, operands)
    if name == "if":
        return _choose(*operands)
    points, errors = zip(*operands, strict=True)
    result = IN_FLOATS[name](*points).astype(np.float64, copy=False)
    inherited = sum(errors)
    error = inherited if name in ("+", "-") else _sensitivity(name, result, operands) + 0 * inherited
    if name in _ROUNDING:
        error = error + _rounding_error(result, inherited == 0) + 0 * result  # NaN after an overflow
    if name in ("*", "/", "^", "exp"):  # an underflow must not pass for 0
        error = np.where((np.abs(result) < 2.0**-1022) & (points[0] != 0) & (points[-1] != 0), np.nan, error)
    return result, error


def _look_up(table: LookupTable, operands: Sequence[_Estimate]) -> _Estimate:
    """Where rounding may have crossed a step, floats cannot tell."""
    lows, highs = [], []
    for key, (point, error) in zip(table.keys, operands, strict=True):
        margin = 0 if key.is_exact else 2 * error
        lows.append(point - margin)
        highs.append(point + margin)
    least, most, is_partial = table.extent(lows, highs)
    return least, np.where((least == most) & ~is_partial, _rounding_error(least, True), np.nan)


def _choose(condition: _Estimate, if_true: _Estimate, if_false: _Estimate) -> _Estimate:
    holds, condition_error = condition
    value = np.where(holds, if_true[0], if_false[0])
    error = np.where(holds, if_true[1], if_false[1])
    either_way = np.abs(if_true[0] - if_false[0]) + if_true[1] + if_false[1] + 0 * condition_error
    return value, np.where(condition_error == 0, error, either_way)


def _sensitivity(name: str, result: Any, operands: Sequence[_Estimate]) -> Any:
    """How far the result may move when the operands move by their errors."""
    (left, left_error), (right, right_error) = operands[0], operands[-1]
    if name in ("sin", "cos"):
        return left_error
    if name in COMPARISONS:
        return 1.0 * (np.abs(left - right) < 2 * (left_error + right_error))
    if name == "mod":
        shift = left_error + (np.abs(left / right) + 1) * right_error
        may_wrap = np.minimum(np.abs(result), np.abs(right - result)) < 2 * shift
        return np.where(may_wrap, np.abs(right), shift)
    total: Any = 0.0
    for place, (point, error) in enumerate(operands):
        for moved in (point - error, point + error) if np.any(error) else ():
            points = [moved if other == place else value for other, (value, _) in enumerate(operands)]
            total = total + np.abs(IN_FLOATS[name](*points) - result)
    return total
