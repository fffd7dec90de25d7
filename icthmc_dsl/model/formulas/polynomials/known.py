"""The parts of a formula that hold no uncertain number: constants, or polynomials in time alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.formulas import arithmetic
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import (
    COMPARISONS,
    Expression,
    Operation,
    Variable,
    estimate,
    evaluate,
    fold,
    variables_of,
)
from icthmc_dsl.model.formulas.intervals.interval import Interval
from icthmc_dsl.model.formulas.lookup import LookupTable
from icthmc_dsl.model.formulas.polynomials.basis import Basis
from icthmc_dsl.model.formulas.polynomials.models import Polynomials
from icthmc_dsl.model.formulas.polynomials.operators import Enclosure, as_written, operate
from icthmc_dsl.model.formulas.polynomials.special import SPECIAL
from icthmc_dsl.records import dataclass

_TIME_ALONE = Basis.of(0, 0)
_LARGEST_TRUSTED = 2.0**20  # a large float may be whole just because its fraction was rounded away


@dataclass(frozen=True, eq=False)
class _Part:
    value: Enclosure | Fraction
    expression: Expression | None  # None if floats and fractions cannot work it out
    grows: bool = False


class KnownParts:
    """`rest` is the formula with a variable in place of each, and `parts` has those variables' values.

    A growing variable is `values[name] + radius * s`. Each switch keeps the branch that it takes at s = 0.
    """

    def __init__(
        self,
        expression: Expression,
        values: Mapping[str, Floats],
        size: int,
        radii: Mapping[str, Floats],
        time_degree: int,
    ) -> None:
        self._values = {name: np.asarray(column, dtype=np.float64) for name, column in values.items()}
        self._size = size
        self._radii = radii
        self._time_degree = time_degree
        self.parts: dict[str, Enclosure] = {}
        with np.errstate(all="ignore"):
            self.rest = self._without_known(expression)

    def _is_known(self, expression: Expression) -> bool:
        return variables_of(expression) <= self._values.keys()

    def _without_known(self, expression: Expression) -> Expression:
        if self._is_known(expression):
            value = self._snapped(fold(expression, self._leaf, self._apply))
            return value if isinstance(value, Fraction) else self._named(value)
        if not isinstance(expression, Operation):
            return expression
        operators, operands, span = expression.operators, expression.operands, expression.span
        if isinstance(operators[0], LookupTable):
            return replace(expression, operands=tuple(map(self._key, operands)))
        lead = next(place for place, operand in enumerate(operands) if not self._is_known(operand))
        if lead > 1 and operators != ("if",):  # as in `2 * age * beta`
            operands = Operation(operators[: lead - 1], operands[:lead], span), *operands[lead:]
            operators = operators[lead - 1 :]
        return Operation(operators, tuple(map(self._without_known, operands)), span)

    def _key(self, argument: Expression) -> Expression:
        """A table is searched for the float itself, which may sit on a step."""
        is_steady = variables_of(argument) <= self._values.keys() - self._radii.keys()
        if isinstance(argument, Operation) or not is_steady:
            return self._without_known(argument)
        return self._named(self._flat(Interval.point(evaluate(argument, self._values, self._size))))

    def _named(self, value: Enclosure) -> Variable:
        name = f"known part {len(self.parts)}"
        self.parts[name] = value
        return Variable(name)

    def _flat(self, values: Interval) -> Enclosure:
        return Enclosure.between(_TIME_ALONE, values)

    def _leaf(self, item: Fraction | Variable) -> _Part:
        if not isinstance(item, Variable):
            return _Part(item, item)
        centre = self._values[item.name]
        if item.name not in self._radii:
            return _Part(self._flat(as_written(centre, centre)), item)
        radius = self._radii[item.name]
        values = Interval.point(centre) + Interval(-radius, radius)
        if not self._time_degree:
            return _Part(self._flat(values), item, grows=True)
        line = Polynomials(_TIME_ALONE, np.column_stack([centre, radius])[:, :, None], np.zeros(self._size))
        return _Part(Enclosure(line.padded(self._time_degree), values), item, grows=True)

    def _apply(self, name: Operator, span: Span, parts: Sequence[_Part]) -> _Part:
        if name == "if" and isinstance(parts[0].value, Fraction):
            return parts[1] if parts[0].value else parts[2]
        written = [part.expression for part in parts if part.expression is not None]
        is_workable = len(written) == len(parts) and name not in SPECIAL
        numbers = [part.value for part in parts if isinstance(part.value, Fraction)]
        values = [part.value for part in parts]
        if len(numbers) == len(parts):
            try:
                if is_workable:
                    number = arithmetic.apply(name, span, *numbers)
                    return _Part(number, number)
            except ModelError:
                is_workable = False  # it may lie in a branch that is not taken
            values[0] = Enclosure.number(_TIME_ALONE, self._size, numbers[0])
        grows = any(part.grows for part in parts)
        if name == "^":
            values[1] = self._snapped(parts[1])
        result = operate(name, values)
        if not is_workable:
            return _Part(result, None, grows)
        whole = Operation((name,), tuple(written), span)
        return _Part(self._at_branch(whole, values, result), whole, grows)

    def _at_branch(
        self, whole: Operation, operands: Sequence[Enclosure | Fraction], result: Enclosure
    ) -> Enclosure:
        """Intervals cannot decide a tie, nor a switch at the very end of a segment."""
        name, span = whole.operators[0], whole.span
        a, b = operands[0], operands[-1]
        if name in ("min", "max", "abs"):
            sides = (whole.operands[0], Fraction(0)) if name == "abs" else whole.operands
            switch = Operation(("<=" if name == "min" else ">=",), sides, span)
        elif name == "mod":
            switch = Operation(("floor",), (Operation(("/",), whole.operands, span),), span)
        elif name == "floor" or name in COMPARISONS or isinstance(name, LookupTable):
            switch = whole
        else:
            return result
        outcome = self._at_centre(switch)
        branch = self._flat(as_written(outcome, outcome))
        if name == "mod":
            branch = operate("-", [a, operate("*", [b, branch])])
        elif switch is not whole:
            branch = operate("if", [branch, a, operate("negate", [a]) if name == "abs" else b])
        return branch.where(np.isfinite(outcome), result)

    def _at_centre(self, expression: Operation) -> Floats:
        """With exact signs and comparisons, or NaN."""
        try:
            return evaluate(expression, self._values, self._size)
        except ModelError:  # at some entry, whose branch may not need it
            value, error = estimate(expression, self._values)
            return np.where(error <= np.spacing(np.abs(value)) * 2, value, np.nan)

    def _snapped(self, part: _Part) -> Enclosure | Fraction:
        """Exact where it is 0, or is whole with no rounding, as the exponent of a negative base must be."""
        if isinstance(part.value, Fraction) or part.grows or not isinstance(part.expression, Operation):
            return part.value
        value, error = estimate(part.expression, self._values)
        is_zero = self._at_centre(part.expression) == 0
        is_exact = is_zero | ((error == 0) & (value % 1 == 0) & (np.abs(value) < _LARGEST_TRUSTED))
        return self._flat(Interval.point(np.where(is_zero, 0.0, value))).where(is_exact, part.value)
