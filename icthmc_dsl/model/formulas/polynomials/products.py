"""Truncated products of many pairs of polynomials, over the columns that are not 0 in all of them."""

from functools import lru_cache

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.polynomials.basis import Basis
from icthmc_dsl.records import dataclass

_BATCH = 2**16  # products of two coefficients: the temporaries of so many stay in the processor's cache
_REMEMBERED = 256  # patterns: more than a model's formulas show, and each may take megabytes


@dataclass(frozen=True, eq=False)
class Pairing:
    """A *column* is a power of time and a monomial, and its *grade* is that power and the total degree."""

    width: int  # the product's columns
    left: Ints  # this and the next are the pairs that are kept, in the order of their targets
    right: Ints
    starts: Ints  # the first pair of each target
    targets: Ints
    longest: int  # the most pairs with one target
    grades: Floats  # left columns x grades: 1 at its own
    dropped: Floats  # grades x right columns: 1 where their product is past the order

    @staticmethod
    def of(basis: Basis, a: Floats, b: Floats) -> "Pairing":
        """Each is polynomials x columns."""
        return _pairing(basis, a.any(axis=0).tobytes(), b.any(axis=0).tobytes())

    def multiply(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """The columns that are kept, and the total size of the terms that are not."""
        kept = np.zeros((len(a), self.width))
        dropped = np.empty(len(a))
        batch = _BATCH // max(len(self.left), self.width) + 1
        for first in range(0, len(a), batch):
            own = slice(first, first + batch)
            terms = a[own].take(self.left, axis=1)
            terms *= b[own].take(self.right, axis=1)
            kept[own, self.targets] = np.add.reduceat(terms, self.starts, axis=1)
            dropped[own] = np.vecdot(np.abs(a[own]) @ self.grades @ self.dropped, np.abs(b[own]))
        return kept, dropped


@lru_cache(maxsize=_REMEMBERED)
def _pairing(basis: Basis, left_is_used: bytes, right_is_used: bytes) -> Pairing:
    width = max(len(left_is_used), len(right_is_used))
    left, right = (np.flatnonzero(np.frombuffer(each, dtype=bool)) for each in (left_is_used, right_is_used))
    left_time, left_monomial = np.divmod(left, basis.size)
    right_time, right_monomial = np.divmod(right, basis.size)
    orders = basis.order + 1
    used, grade = np.unique(left_time * orders + basis.degree[left_monomial], return_inverse=True)
    is_dropped = (used[:, None] // orders + right_time >= width // basis.size) | (
        used[:, None] % orders + basis.degree[right_monomial] >= orders
    )
    i, j = np.nonzero(~is_dropped[grade])
    target = (left_time[i] + right_time[j]) * basis.size + basis.product[left_monomial[i], right_monomial[j]]
    order = np.argsort(target, kind="stable")
    targets, starts, counts = np.unique(target[order], return_index=True, return_counts=True)
    grades = np.zeros((len(left_is_used), len(used)))
    grades[left, grade] = 1.0
    dropped = np.zeros((len(used), len(right_is_used)))
    dropped[:, right] = is_dropped
    longest = int(counts.max(initial=0))
    return Pairing(width, left[i[order]], right[j[order]], starts, targets, longest, grades, dropped)
