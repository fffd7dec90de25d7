"""Bounds that combine as intervals do, with their errors. Every operation rounds outwards."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import EPSILON, Bools, Floats, Ints
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import Variable, fold
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.combination import Node, Part, Sum, gathered

# `Ends` is 4 x values. The true lower bound lies between the first two, and the upper between the others.
# Unlike an `Interval`, both bounds may be the same infinity, as for a wait that never ends.
Ends = Floats
_OUTWARDS = np.array([[-1.0], [1.0], [-1.0], [1.0]])
_UNBOUNDED = np.array([[-np.inf], [-np.inf], [np.inf], [np.inf]])
_KNOWN_ERROR = 1e-12  # relative, of a formula of the loop's variables


def combined(node: Node, parts: Sequence[Answers], ranges: Floats) -> Answers:
    """A row takes the worst status of the cases that it uses. `ranges` has the values that are possible."""
    with np.errstate(all="ignore"):
        ends = _ends(node, parts).clip(*ranges.T)
        errors = np.where(ends[1::2] == ends[::2], 0, (ends[1::2] - ends[::2]) * (1 + 2 * EPSILON))
    status = gathered(node, [each.status for each in parts], np.maximum, Status.OK.value)
    impossible_row = gathered(node, [each.impossible_row for each in parts], np.maximum, -1)
    status = np.where(impossible_row >= 0, Status.IMPOSSIBLE.value, status)
    lower, upper, error = np.where(impossible_row >= 0, np.nan, [ends[0], ends[3], errors.max(axis=0)]) + 0.0
    return Answers(lower, upper, error, status, impossible_row)


def _ends(node: Node, parts: Sequence[Answers]) -> Ends:
    if isinstance(node, Part):
        return _of_answers(parts[node.place])
    if isinstance(node, Sum):
        return _sums(_ends(node.operand, parts) * node.weight, node.group, node.size)
    values = {name: _ends(operand, parts)[:, rows] for name, (operand, rows) in node.operands.items()}
    values |= {name: each + _OUTWARDS * _KNOWN_ERROR * np.abs(each) for name, each in node.known.items()}

    def leaf(term: Fraction | Variable) -> Ends:
        if isinstance(term, Variable):
            return values[term.name]
        return _rounded(np.full((4, node.size), float(term)), np.array(Fraction(float(term)) != term))

    return fold(node.expression, leaf, _apply)


def _of_answers(answers: Answers) -> Ends:
    """An infinite bound is exact, unless the error is infinite too."""
    lower, upper, error = answers.lower, answers.upper, answers.error
    inner = _rounded(np.array([lower, lower + error, upper - error, upper]), (error > 0) & np.isfinite(error))
    is_exact = np.isinf([lower, upper]) & np.isfinite(error)
    most_lower = np.where(is_exact[0], lower, np.fmin(inner[1], upper))
    least_upper = np.where(is_exact[1], upper, np.fmax(inner[2], lower))
    return np.array([lower, most_lower, least_upper, upper])


def _rounded(ends: Ends, is_inexact: Bools) -> Ends:
    return np.where(is_inexact, np.nextafter(ends, _OUTWARDS * np.inf), ends)


def _apply(operator: Operator, _span: Span, operands: Sequence[Ends]) -> Ends:
    if operator == "negate":
        return -operands[0][::-1]
    left, right = operands
    if operator in ("+", "-"):
        return _add(left, right if operator == "+" else -right[::-1])
    return _multiply(left, right) if operator == "*" else _divide(left, right)


def _add(left: Ends, right: Ends) -> Ends:
    """Infinity less infinity may be anything."""
    total = left + right
    is_exact = (total - left == right) & (total - right == left)
    total = _rounded(total, np.isfinite(left) & np.isfinite(right) & ~is_exact)
    return np.where(np.isnan(total), _UNBOUNDED, total)


def _multiply(left: Ends, right: Ends) -> Ends:
    """Each bound is the least or the greatest of four products of bounds. Infinity times 0 is 0."""
    a, b = left.reshape(2, 1, 2, 1, -1), right.reshape(1, 2, 1, 2, -1)
    products = np.where((a == 0) | (b == 0), 0, a * b)
    is_inexact = np.isfinite(a) & np.isfinite(b) & ~np.isin(np.abs(a), (0, 1)) & ~np.isin(np.abs(b), (0, 1))
    low = np.where(is_inexact, np.nextafter(products, -np.inf), products).min(axis=(2, 3))
    high = np.where(is_inexact, np.nextafter(products, np.inf), products).max(axis=(2, 3))
    return np.array([each(ends, axis=(0, 1)) for each in (np.min, np.max) for ends in (low, high)])


def _divide(left: Ends, right: Ends) -> Ends:
    is_negative = right[3] <= 0
    left, right = (np.where(is_negative, -each[::-1], each) for each in (left, right))
    right[1, right[0] == 0] = 0  # a divisor that may be 0 leaves the ratio unbounded, by definition
    inverse = _rounded(1 / np.abs(right[::-1]), (right[::-1] > 0) & np.isfinite(right[::-1]))
    is_zero = (left[0] == 0) & (left[3] == 0)
    has_no_value = (is_zero & (right[0] == 0)) | (np.isinf(left).any(axis=0) & np.isinf(right[0]))
    is_unbounded = (right[0] < 0) | (right[3] == 0) | has_no_value
    # Where only the errors let the divisor be 0, the true bounds may be finite.
    is_doubtful = (right[0] < 0) & ((right[1] > 0) | (right[2] < 0))
    return np.select([is_doubtful, is_unbounded], [_OUTWARDS * np.inf, _UNBOUNDED], _multiply(left, inverse))


def _sums(terms: Ends, group: Ints, size: int) -> Ends:
    """Each term may have been rounded twice by its weight."""
    finite = np.where(np.isfinite(terms), terms, 0)
    totals, sizes, infinite = (
        np.array([np.bincount(group, line, size) for line in each])
        for each in (finite, np.abs(finite), terms - finite)
    )
    slack = (np.bincount(group, minlength=size) + 2) * EPSILON * sizes
    ends = np.where(np.isfinite(slack), totals + _OUTWARDS * slack, _OUTWARDS * np.inf)
    return np.where(infinite == 0, ends, np.where(np.isnan(infinite), _UNBOUNDED, infinite))
