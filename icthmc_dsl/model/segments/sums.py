"""Sums of polynomials in time, each times an uncertain number, at a point or over a box of those."""

from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import EPSILON, Bools, Floats, Ints
from icthmc_dsl.model.segments.polynomials import Polynomials, first_below
from icthmc_dsl.records import dataclass

TOUCHING = 1e-11  # of a sum's terms: formulas are right to about 12 digits


class Values(NamedTuple):
    """Polynomials with a line for each regime that is asked for, and an entry for each sum."""

    coefficients: Floats
    remainder: Floats
    least: Floats  # this and the next enclose them
    most: Floats
    sizes: Floats  # of their terms together

    def towards(self, other: "Values", share: Floats) -> "Values":
        """Both terms keep their sign, so a few roundings cover the errors."""
        mixed = Values(*((1 - share.T) * a.T + share.T * b.T for a, b in zip(self, other, strict=True)))
        coefficients, remainder, least, most, sizes = (array.T for array in mixed)
        rounding = 4 * EPSILON * sizes
        return Values(coefficients, remainder + rounding, least - rounding, most + rounding, sizes)

    def where(self, chosen: Bools, other: "Values") -> "Values":
        return Values(*(np.where(chosen.T, a.T, b.T).T for a, b in zip(self, other, strict=True)))

    @property
    def is_flat(self) -> Bools:
        return ~self.coefficients[..., 1:].any(axis=2) & (self.remainder <= TOUCHING * self.sizes)

    def dips(self, allowed: Floats) -> Bools:
        """Whether each goes below 0 by more than its remainder and what is allowed."""
        floor = -(self.remainder + allowed)
        dips = self.least < floor
        dips[dips] = ~np.isnan(first_below(self.coefficients[dips], floor[dips]))
        return dips


@dataclass(frozen=True, eq=False)
class Sums:
    """Term `k` adds its polynomial, times input `inputs[k]`, to sum `owner[k]`."""

    polynomials: Polynomials  # segments x terms
    inputs: Ints
    owner: Ints
    size: int

    def at(self, segment: Ints, inputs: Floats) -> Values:
        terms, factors = self.polynomials[segment], inputs[:, self.inputs]
        return self._added(terms, factors, np.zeros(factors.shape))

    def below(self, segment: Ints, low: Floats, high: Floats, sign: int = 1) -> Values:
        """What no inputs in the box undercut, or with a sign of -1 exceed.

        Each input takes one end throughout, and pays for the times when the other would do better.
        """
        terms, low, high = self.polynomials[segment], low[:, self.inputs], high[:, self.inputs]
        is_positive = terms.coefficients[..., 0] >= 0
        regret = (high - low) * np.where(is_positive, -terms.least, terms.most).clip(min=0)
        return self._added(terms, np.where(is_positive == (sign > 0), low, high), -sign * regret)

    def _added(self, terms: Polynomials, factors: Floats, shifts: Floats) -> Values:
        coefficients = terms.coefficients * factors[..., None]
        sizes = self.total(np.abs(coefficients).sum(axis=2) + np.abs(shifts))
        coefficients[..., 0] += shifts
        ends = terms.least * factors + shifts, terms.most * factors + shifts
        rounding = (np.bincount(self.owner, minlength=self.size) + 4) * EPSILON * sizes
        return Values(
            self.total(coefficients),
            self.total(terms.remainder * np.abs(factors)) * (1 + TOUCHING) + rounding,
            self.total(np.minimum(*ends)) - rounding,
            self.total(np.maximum(*ends)) + rounding,
            sizes,
        )

    def total(self, of_terms: Floats) -> Floats:
        sums = np.zeros((len(of_terms), self.size, *of_terms.shape[2:]))
        np.add.at(sums.swapaxes(0, 1), self.owner, of_terms.swapaxes(0, 1))
        return sums
