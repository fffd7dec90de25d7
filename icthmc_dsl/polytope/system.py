"""Linear constraints in exact rationals."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

from icthmc_dsl.records import dataclass

Terms = tuple[tuple[int, Fraction], ...]  # (variable, non-zero coefficient) pairs
Range = tuple[Fraction | None, Fraction | None]  # None where there is no bound


@dataclass(frozen=True)
class Affine:
    terms: Terms
    constant: Fraction = Fraction(0)

    @classmethod
    def variable(cls, index: int) -> "Affine":
        return cls(((index, Fraction(1)),))


@dataclass(frozen=True)
class Constraint:
    """low <= the sum of the terms <= high."""

    terms: Terms
    low: Fraction | None
    high: Fraction | None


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
