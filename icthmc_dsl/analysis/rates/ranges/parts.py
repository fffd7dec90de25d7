"""Where the parts of a formula share no parameter, its range follows exactly from theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from itertools import pairwise

from icthmc_dsl.analysis.rates.ranges.building import ONE, ZERO, Builder, Ends, fresh, point
from icthmc_dsl.analysis.rates.ranges.slopes import Slope, Slopes
from icthmc_dsl.analysis.rates.ranges.vertices import Vertices, simplices
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import nonlinear as messages
from icthmc_dsl.model.formulas.arithmetic import PI, Operator
from icthmc_dsl.model.formulas.expression import (
    COMPARISONS,
    Expression,
    Operation,
    Variable,
    parts_of,
    spelling,
    variables_of,
)
from icthmc_dsl.model.formulas.intervals.extremes import least
from icthmc_dsl.records import dataclass

_RISING = ("exp", "log", "sqrt", "floor", "min", "max", "+", "and", "or")  # in each operand
_CONTINUOUS = (*"+-*/^", "negate", "exp", "log", "sqrt", "sin", "cos", "abs", "min", "max")
_ORDERS = ("<", "<=", ">=", ">")
_MOST_ELIMINATED = 4  # parameters that occur twice in one part: each may triple the formulas


@dataclass(frozen=True)
class Ranges:
    """It takes formulas `with_one_operator`, and assumes that they have a value: see `domains.py`."""

    build: Builder
    parameters: Mapping[str, Ends]
    joined: Sequence[Vertices]
    growing: frozenset[str]

    def used(self, expression: Expression) -> list[str]:
        return sorted(variables_of(expression).intersection(self.parameters))

    def with_parameter(self, ends: Ends) -> tuple["Ranges", Variable]:
        variable = fresh(self.parameters)
        limits = self.build.enclosure(ends.low).hull(self.build.enclosure(ends.high))
        build = replace(self.build, limits={**self.build.limits, variable.name: limits})
        return replace(self, build=build, parameters={**self.parameters, variable.name: ends}), variable

    def of(self, expression: Expression) -> Ends:
        """Raises ModelError."""
        if not self.used(expression):
            return point(expression)
        if isinstance(expression, Variable):
            return self.parameters[expression.name]
        assert isinstance(expression, Operation)
        build = replace(self.build, span=expression.span)
        name, operands = expression.operators[0], expression.operands
        if name == "if" and not self.used(operands[0]):
            return build.either(operands[0], self.of(operands[1]), self.of(operands[2]))
        if name == "if" and _is_test(operands[0]) and not self.reach(operands[0]) & self.reach(*operands[1:]):
            return self._choice(build, *map(self.of, operands))
        # These are least or greatest inside their operand's range, which must have no gaps.
        if name in ("abs", "sin", "cos", "^") and not self._is_continuous(operands[0]):
            return self._of_shared(expression)
        groups = self._independent(operands)
        if len(groups) < len(operands):
            if name not in ("+", "*", "min", "max") or len(groups) == 1:
                return self._of_shared(expression)
            operands = tuple(build(name, *group) for group in groups)
        if name == "*":
            return self._product(operands)
        if name in _RISING:
            return Ends(*(build(name, *side) for side in zip(*map(self.of, operands), strict=True)))
        if name == "^":
            return self._power(build, *operands)
        if name == "/" and operands[0] == ONE:
            return _reciprocal(build, self.of(operands[1]))
        if name == "abs":
            return _absolute(build, self.of(operands[0]))
        if name in ("sin", "cos"):
            return _wave(build, name, self.of(operands[0]))
        if name in ("negate", "not"):
            return Ends(*(build(name, end) for end in reversed(self.of(operands[0]))))
        if name in _ORDERS:
            left, right = map(self.of, operands)
            tests = build(name, left.low, right.high), build(name, left.high, right.low)
            return Ends(*tests) if name in (">", ">=") else Ends(*reversed(tests))
        return self._of_shared(expression)

    def is_never_negative(self, expression: Expression) -> bool:
        if isinstance(expression, Operation):
            name, operands = expression.operators[0], expression.operands
            if name == "^" and self.used(operands[1]):
                return True
            if name in ("+", "*", "/") and all(map(self.is_never_negative, operands)):
                return True
        return self.build.is_never_negative(expression)

    def _independent(self, operands: Sequence[Expression]) -> list[list[Expression]]:
        """Groups of which no two have a parameter, or a constraint, in common."""
        groups: list[tuple[set[str], list[Expression]]] = []
        for operand in operands:
            names = self.reach(operand)
            met = [group for group in groups if group[0] & names]
            groups = [group for group in groups if not group[0] & names]
            members = [*(member for _, own in met for member in own), operand]
            groups.append((names.union(*(own for own, _ in met)), members))
        return [members for _, members in groups]

    def reach(self, *expressions: Expression) -> set[str]:
        """Their parameters, and those that constraints join to them."""
        names = {name for expression in expressions for name in self.used(expression)}
        return names.union(*(vertices for vertices in self.joined if names & vertices.keys()))

    def _choice(self, build: Builder, test: Ends, if_true: Ends, if_false: Ends) -> Ends:
        both = Ends(build("min", if_true.low, if_false.low), build("max", if_true.high, if_false.high))
        return build.either(test.low, if_true, build.either(test.high, both, if_false))

    def _product(self, factors: Sequence[Expression]) -> Ends:
        """Factors of one sign come first, so that each choice is made once."""
        build = self.build
        uncertain = [factor for factor in factors if self.used(factor)]
        positive = [factor for factor in uncertain if self.is_never_negative(factor)]
        signed = [self.of(factor) for factor in uncertain if factor not in positive]
        sizes = [self.of(factor) for factor in positive]
        low, high = (build("*", *(size[side] for size in sizes)) for side in (0, 1))
        if signed:
            below, above = reduce(self._times, signed)
            low, high = (
                build("*", below, build.by_sign(below, low, high)),
                build("*", above, build.by_sign(above, high, low)),
            )
        known = build("*", *(factor for factor in factors if not self.used(factor)))
        return Ends(*(build("*", known, end) for end in build.oriented(known, point(low), point(high))))

    def _times(self, a: Ends, b: Ends) -> Ends:
        products = [self.build("*", x, y) for x in a for y in b]
        return Ends(self.build("min", *products), self.build("max", *products))

    def _power(self, build: Builder, base: Expression, exponent: Expression) -> Ends:
        bases = self.of(base)
        if isinstance(exponent, Fraction) and exponent.denominator == 1:
            bases = bases if exponent % 2 else _absolute(build, bases)
            ends = Ends(*(build("^", end, abs(exponent)) for end in bases))
            return _reciprocal(build, ends) if exponent < 0 else ends

        def raised(number: Expression) -> Ends:
            at_low, at_high = (point(build("^", number, end)) for end in exponents)
            return build.oriented(build("-", number, ONE), at_low, at_high) if self.used(exponent) else at_low

        exponents = self.of(exponent)
        if not self.used(base):
            return raised(base)
        if not self.used(exponent) or self.is_never_negative(exponent):
            return build.oriented(exponents.low, raised(bases.low), raised(bases.high))
        both = raised(bases.low), raised(bases.high)
        return Ends(build("min", *(each.low for each in both)), build("max", *(each.high for each in both)))

    def _of_shared(self, expression: Operation) -> Ends:
        build, names = replace(self.build, span=expression.span), self.used(expression)
        parts = [part for part in parts_of(expression) if isinstance(part, Operation) and self.used(part)]
        for part in parts:
            if part.operators == ("if",) and not self.used(part.operands[0]):
                condition, *branches = part.operands
                ends = (self.of(build.replaced(expression, {spelling(part): each})) for each in branches)
                return build.either(condition, *ends)
        for part in filter(self._is_continuous, parts[1:]):
            # A part that has its parameters to itself, as the exponent of a logistic has, acts as one.
            if not self.reach(part).intersection(
                self.used(build.replaced(expression, {spelling(part): fresh(self.parameters)}))
            ):
                ranges, variable = self.with_parameter(self.of(part))
                return ranges.of(build.replaced(expression, {spelling(part): variable}))
        joined = [{n: vertices[n] for n in names if n in vertices} for vertices in self.joined]
        if joined := [vertices for vertices in joined if len(vertices) > 1]:
            return self._of_joined(expression, joined)
        for name in names if len(names) <= _MOST_ELIMINATED else ():
            if slope := self.slopes(expression).of(expression, name, self.parameters[name]):
                return self._along(expression, name, slope)
        return self._searched(expression)

    def slopes(self, expression: Expression) -> Slopes:
        return Slopes(self.build, self.used(expression), self.is_never_negative)

    def _is_continuous(self, expression: Expression) -> bool:
        parts = (part for part in parts_of(expression) if isinstance(part, Operation) and self.used(part))
        return all(part.operators[0] in (*_CONTINUOUS, "if") for part in parts)

    def _at(self, expression: Expression, values: Mapping[str, Expression]) -> Ends:
        return self.of(self.build.replaced(expression, {Variable(name): x for name, x in values.items()}))

    def _along(self, expression: Operation, name: str, slope: Slope) -> Ends:
        """The best value of one parameter is at an end, or where the slope changes its sign."""
        build = self.build
        at_low, at_high = (self._at(expression, {name: end}) for end in self.parameters[name])
        if slope.root is None:
            return build.oriented(slope.at_low, at_low, at_high)
        between = self._at(expression, {name: slope.root})
        rising, falling = Ends(at_low.low, at_high.high), Ends(at_high.low, at_low.high)
        crest = Ends(build("min", at_low.low, at_high.low), between.high)
        trough = Ends(between.low, build("max", at_low.high, at_high.high))
        # The root exists only if the signs at the ends differ strictly.
        is_crest, is_trough = (
            build("and", build(first, slope.at_low, ZERO), build(last, slope.at_high, ZERO))
            for first, last in ((">", "<"), ("<", ">"))
        )
        is_rising = build("or", build(">", slope.at_low, ZERO), build(">", slope.at_high, ZERO))
        monotone = build.either(is_rising, rising, falling)
        return build.either(is_crest, crest, build.either(is_trough, trough, monotone))

    def _follows_time(self, expression: Expression) -> bool:
        ends = (end for name in self.used(expression) for end in self.parameters[name])
        return any(variables_of(each) & self.growing for each in (expression, *ends))

    def _searched(self, expression: Operation) -> Ends:
        build, span = self.build, expression.span
        if self._follows_time(expression):
            raise ModelError(messages.curves_out_of_reach(span))
        ends: dict[str, tuple[Expression, Expression]] = {
            n: self.parameters[n] for n in self.used(expression)
        }
        return Ends(
            least(expression, ends, span), build("negate", least(build("negate", expression), ends, span))
        )

    def _of_joined(self, expression: Operation, joined: Sequence[Vertices]) -> Ends:
        """The first set is a few vertices if the formula is linear over it, and otherwise simplices."""
        build, names = self.build, list(joined[0])
        points = sorted(set(zip(*joined[0].values(), strict=True)))
        if len(points) > messages.MOST_VERTICES:
            raise ModelError(messages.too_many_vertices(expression.span))
        if (slopes := self.slopes(expression).coefficients(expression, names)) is not None:
            found = [self._at(expression, dict(zip(names, each, strict=True))) for each in points]
            return Ends(
                *(self._best(points, slopes, [ends[side] for ends in found], side) for side in (0, 1))
            )
        pieces = simplices(points)
        if len(pieces) ** len(joined) > messages.MOST_VERTICES:
            raise ModelError(messages.too_many_vertices(expression.span))
        if len(pieces) > 1 and self._follows_time(expression):  # neighbours would tie all along
            raise ModelError(messages.curves_out_of_reach(expression.span))
        found = [self._over_simplex(expression, names, piece) for piece in pieces]
        return Ends(build("min", *(each.low for each in found)), build("max", *(each.high for each in found)))

    def _best(
        self,
        points: Sequence[Sequence[Fraction]],
        slopes: Sequence[Expression],
        values: Sequence[Expression],
        side: int,
    ) -> Expression:
        """Vertices are compared by their differences, so that a tie is exactly 0 and no breakpoint."""
        build, best = self.build, values[-1]
        for place in reversed(range(len(points) - 1)):
            gaps = (
                build(
                    "+", *(build("*", a - b, s) for a, b, s in zip(points[place], other, slopes, strict=True))
                )
                for other in points[place + 1 :]
            )
            is_best = build("and", *(build(">=" if side else "<=", gap, ZERO) for gap in gaps))
            best = build("if", is_best, values[place], best)
        return best

    def _over_simplex(
        self, expression: Operation, names: Sequence[str], points: Sequence[Sequence[Fraction]]
    ) -> Ends:
        """A box maps onto it, with faces on faces, by `a + u * (b - a + v * (c - b))` and so on."""
        ranges, build = self, self.build
        offsets: list[Expression] = [ZERO] * len(names)
        for later, earlier in pairwise(reversed(points)):
            ranges, share = ranges.with_parameter(Ends(ZERO, ONE))
            steps = zip(later, earlier, offsets, strict=True)
            offsets = [build("*", share, build("+", b - a, rest)) for b, a, rest in steps]
        placed = zip(names, points[0], offsets, strict=True)
        return ranges._at(expression, {name: build("+", start, offset) for name, start, offset in placed})


def _is_test(expression: Expression) -> bool:
    return isinstance(expression, Operation) and expression.operators[0] in (*COMPARISONS, "and", "or", "not")


def _wave(build: Builder, name: Operator, angles: Ends) -> Ends:
    def extreme(pick: str, value: Fraction, quarters: int) -> Expression:
        first, last = (build("+", build("*", end, 1 / (2 * PI)), Fraction(-quarters, 4)) for end in angles)
        at_ends = build(pick, *(build(name, end) for end in angles))
        return build("if", build(">=", build("floor", last), first), value, at_ends)

    crest = int(name == "sin")  # in quarters of a turn
    return Ends(extreme("min", -ONE, crest + 2), extreme("max", ONE, crest))


def _reciprocal(build: Builder, ends: Ends) -> Ends:
    return Ends(build("/", ONE, ends.high), build("/", ONE, ends.low))


def _absolute(build: Builder, ends: Ends) -> Ends:
    if build.is_never_negative(ends.low):
        return ends
    below, above = (build("negate", end) for end in ends)
    return Ends(build("max", ZERO, ends.low, above), build("max", below, ends.high))
