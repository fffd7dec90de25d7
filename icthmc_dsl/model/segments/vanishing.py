"""Rates with no floor over all later time: whether they still end a stay, or add up to next to nothing."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.formulas.arithmetic import PI
from icthmc_dsl.model.formulas.expression import Expression, Operation, Variable, parts_of, spelling
from icthmc_dsl.model.formulas.intervals import Interval, Regularity
from icthmc_dsl.model.segments.formulas import Formula
from icthmc_dsl.model.segments.ranges import Ranges, edge_ranges, tighten
from icthmc_dsl.model.segments.rates import TimedChain
from icthmc_dsl.model.segments.segments import Segments

_PHASES = 128  # of a cycle: so one of them lies within any week of a year
_PHASE = " phase"  # no model can spell it
_SAFETY = 1 + 1e-9  # covers the rounding in a sum over a row's edges or a cycle's phases


class _Cycle(NamedTuple):
    """The formulas that repeat whenever `argument` has moved by `period`."""

    argument: Expression
    period: Fraction


class Vanishing:
    """From each of the `starts` on. Arrays are starts x edges, or starts x states."""

    def __init__(self, timed: TimedChain, steady: Regimes, starts: Segments) -> None:
        self._timed = timed
        self._steady = steady
        self._starts = starts
        self._later = Interval(starts.low, np.full(len(starts), np.inf))
        terms = (term for clause in timed.joint.clauses for term in clause.terms)
        is_hidden = any(starts.courses.clock in term.frame.values for term in terms)  # by a loop's variable
        follows_time = timed.is_linked.copy()
        for clause in timed.intervals:
            follows_time[timed.ends_of(clause)[1]] = True
        self._is_weighted = np.outer((starts.low > 0) & (not is_hidden), follows_time)

    def jumps_left(self) -> Floats:
        """At least each edge's integral: a rate below c / t^2 has at most c / start."""
        most = self._weighted(2).high.high / self._starts.low[:, None] * _SAFETY
        return np.where(self._is_weighted, most, np.inf)

    def slowing_exits(self) -> Floats:
        """Each state's exit rate at a time t is at least this times start / t."""
        least = self._weighted(1).low.low / self._starts.low[:, None] / _SAFETY
        return self._steady.exits(np.where(self._is_weighted, least, 0.0))

    def seasonal_exits(self) -> Floats:
        """From any time, each state's mean stay is at most one over this.

        A rate with the mean `m` over a cycle of length `L` has added up to `m (u - L)` after any time `u`.
        """
        found = np.zeros((len(self._starts), self._steady.size))
        for cycle, length in self._cycles():
            mean = self._steady.exits(self._mean_over(cycle))
            found = np.maximum(found, 1 / (length[:, None] + 1 / mean) / _SAFETY)
        return found

    def _weighted(self, power: int) -> Ranges:
        """Of the rates that follow time, times a power of the clock."""
        courses, course = self._starts.courses, self._starts.course

        def range_of(formula: Formula) -> tuple[Interval, Bools]:
            factors = formula.expression, *[Variable(courses.clock)] * power
            weighted = replace(formula, expression=Operation(("*",) * power, factors, formula.span))
            values = weighted.enclose(courses, course, self._later, 0)[0][0]
            is_open = ~values.is_zero & (values.low <= 0)
            tighten(weighted, courses, course, self._starts.low, values, is_open)
            return values, np.zeros(len(course), dtype=bool)

        return edge_ranges(self._timed, self._steady, courses, course, self._later, range_of)

    def _cycles(self) -> Iterator[tuple[_Cycle, Floats]]:
        """Those whose argument keeps pace with the clock, each with the most time that it takes."""
        courses, course = self._starts.courses, self._starts.course
        found: dict[Hashable, Formula] = {}
        for formula in self._timed.formulas.values():
            for cycle in _cycles_in(formula.expression):
                argument = Formula.of(cycle.argument, formula.frame, formula.span)
                if argument.frame.values or found.setdefault(_key(cycle), argument) is not argument:
                    continue
                series, regularity = argument.enclose(courses, course, self._later, 2)
                is_affine = (regularity == Regularity.SMOOTH) & series[2].is_zero
                length = (Interval.of(cycle.period) / abs(series[1])).high
                yield cycle, np.where(is_affine & ~series[1].holds_zero, length, np.inf)[:, 0]

    def _mean_over(self, cycle: _Cycle) -> Floats:
        """Of each edge's least values in the phases. The clock elsewhere in a formula is any later time."""
        starts = self._starts
        own = np.arange(len(starts)).repeat(_PHASES)
        courses = replace(
            starts.courses,
            values={name: column[starts.course[own]] for name, column in starts.courses.values.items()}
            | {_PHASE: np.tile(np.arange(float(_PHASES)), len(starts))},
            magnitude=starts.courses.magnitude[starts.course[own]],
        )
        course, boxes = np.arange(len(own)), self._later[own]

        def range_of(formula: Formula) -> tuple[Interval, Bools]:
            phased = replace(formula, expression=_in_phase(formula.expression, cycle))
            return phased.enclose(courses, course, boxes, 0)[0][0], np.zeros(len(own), dtype=bool)

        least = edge_ranges(self._timed, self._steady.take(own), courses, course, boxes, range_of).low.low
        return least.reshape(len(starts), _PHASES, -1).mean(axis=1)


def _cycle_of(part: Expression) -> _Cycle | None:
    match part:
        case Operation(("sin",) | ("cos",), (argument,)):
            return _Cycle(argument, 2 * PI)
        case Operation(("mod",), (argument, Fraction() as period)) if period > 0:
            return _Cycle(argument, period)
    return None


def _key(cycle: _Cycle) -> Hashable:
    return spelling(cycle.argument), cycle.period


def _cycles_in(expression: Expression) -> Iterator[_Cycle]:
    return filter(None, map(_cycle_of, parts_of(expression)))


def _in_phase(expression: Expression, cycle: _Cycle) -> Expression:
    """The same formula wherever the cycle is in the phase that a variable numbers."""
    if not isinstance(expression, Operation):
        return expression
    operands = [_in_phase(operand, cycle) for operand in expression.operands]
    if (own := _cycle_of(expression)) and _key(own) == _key(cycle):
        span, width = expression.span, cycle.period / _PHASES
        within = Operation(("mod",), (cycle.argument, width), span)
        operands[0] = Operation(("*", "+"), (Variable(_PHASE), width, within), span)
    return replace(expression, operands=tuple(operands))
