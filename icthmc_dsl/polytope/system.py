"""Linear constraints in exact rationals."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property

from icthmc_dsl.records import dataclass

Terms = tuple[tuple[int, Fraction], ...]  # (variable, non-zero coefficient) pairs
Range = tuple[Fraction | None, Fraction | None]  # None where there is no bound

_ZERO, _ONE = Fraction(0), Fraction(1)


@dataclass(frozen=True)
class Affine:
    terms: Terms
    constant: Fraction = Fraction(0)

    @classmethod
    def variable(cls, index: int) -> "Affine":
        return cls(((index, _ONE),))


@dataclass(frozen=True)
class Constraint:
    """low <= the sum of the terms <= high."""

    terms: Terms
    low: Fraction | None
    high: Fraction | None

    def reach(self, ranges: Sequence[Range]) -> Range:
        """How far the sum can go within its own ends, with the variables in these ranges."""
        return common_range([over_box(Affine(self.terms), ranges), (self.low, self.high)])


@dataclass(frozen=True)
class System:
    """Variables in ranges, under constraints. Each range and constraint has at least one end."""

    ranges: tuple[Range, ...]
    constraints: tuple[Constraint, ...]

    @classmethod
    def distributions(cls, ranges: Sequence[Range]) -> "System":
        """The probability vectors within the ranges."""
        total = Constraint(tuple((i, Fraction(1)) for i in range(len(ranges))), Fraction(1), Fraction(1))
        return cls(tuple(ranges), (total,))

    @cached_property
    def is_budget(self) -> bool:
        """Whether the only constraint is on the plain sum of the variables, so that greed is optimal."""
        if len(self.constraints) != 1 or any(low is None for low, _ in self.ranges):
            return False
        terms = self.constraints[0].terms
        return len(terms) == len(self.ranges) and all(coefficient == 1 for _, coefficient in terms)


def combine(parts: Iterable[tuple[Fraction, Affine]]) -> Affine:
    """The sum of the forms, each times its factor."""
    terms: dict[int, Fraction] = {}
    constant = _ZERO
    for factor, form in parts:
        if form.constant:
            constant += factor * form.constant
        for variable, coefficient in form.terms:
            part = factor if coefficient is _ONE else factor * coefficient  # fractions are slow
            terms[variable] = terms[variable] + part if variable in terms else part
    return Affine(tuple(sorted(term for term in terms.items() if term[1])), constant)


def difference(first: Affine, second: Affine) -> Affine:
    return combine([(_ONE, first), (-_ONE, second)])


def common_range(ranges: Sequence[Range]) -> Range:
    low = max((low for low, _ in ranges if low is not None), default=None)
    return low, min((high for _, high in ranges if high is not None), default=None)


def renumbered(terms: Terms, place: dict[int, int]) -> Terms:
    return tuple((place[variable], coefficient) for variable, coefficient in terms)


def over_box(form: Affine, ranges: Sequence[Range]) -> Range:
    def reach(is_most: bool) -> Fraction | None:
        total = form.constant
        for variable, coefficient in form.terms:
            if (end := ranges[variable][(coefficient > 0) == is_most]) is None:
                return None
            total += coefficient * end
        return total

    return reach(False), reach(True)


def bounded(ends: Range) -> tuple[Fraction, Fraction]:
    low, high = ends
    assert low is not None and high is not None, "analysis refuses unbounded rates"
    return low, high


def normalised(form: Affine, ends: Range) -> tuple[Terms, Range]:
    """The first coefficient becomes 1, so that multiples merge and a bound on a sum looks like one."""
    lead = form.terms[0][1] if form.terms else _ONE
    low, high = (None if end is None else (end - form.constant) / lead for end in ends)
    terms = form.terms if lead == 1 else tuple((variable, c / lead) for variable, c in form.terms)
    return terms, (low, high) if lead > 0 else (high, low)
