"""Solvers for `(exits - jumps) x = b` in a chain that leaks. Their answers are checked afterwards."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import splu

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.records import dataclass

LinearSolver = Callable[[Floats], Floats]
Factoriser = Callable[[csr_array, Floats], LinearSolver]  # from the jumps, with no self-loops, and the leak

FEW_STATES = 100  # for so few, dense elimination is cheap, and it is the more accurate
MANY_STATES = 1000  # up to here sparse LU takes milliseconds, even if it fills in
MOST_STATES_TO_ELIMINATE = 3000  # the dense table then takes 72 MB
REDUCTION = 1e-4  # of the residual by one iterative solve; the caller refines, and may change the rates first
MOST_STEPS = 500  # of one such solve; a well-mixed chain takes a tenth of that
FAINT_LEAK = 1e-8  # of each exit rate: it makes a closed chain regular, and costs half of a float's digits


def factorisers(size: int, preconditioner: Factoriser | None) -> list[Factoriser]:
    """Those that are worth a try on so many states, the quickest first."""
    uses: dict[Factoriser, bool] = {
        Iterative(preconditioner or _diagonal): size > MANY_STATES,
        sparse_lu: size > FEW_STATES,
        elimination: size <= MOST_STATES_TO_ELIMINATE,
    }
    return [each for each, is_used in uses.items() if is_used]


def elimination(jumps: csr_array, leak: Floats) -> LinearSolver:
    """Grassmann, Taksar and Heyman's: with no subtractions, a tiny leak keeps its digits."""
    table, leak = jumps.toarray(), leak.copy()
    exits = np.empty(len(leak))
    for state in range(len(leak)):
        rest = slice(state + 1, None)
        exits[state] = leak[state] + table[state, rest].sum()
        sources = state + 1 + np.flatnonzero(table[rest, state])
        targets = state + 1 + np.flatnonzero(table[state, rest])
        table[sources, state] /= exits[state]
        table[sources[:, None], targets] += np.outer(table[sources, state], table[state, targets])
        leak[sources] += table[sources, state] * leak[state]

    def solve(right: Floats) -> Floats:
        values = right.copy()
        for state in range(len(values)):
            values[state] += table[state, :state] @ values[:state]
        for state in reversed(range(len(values))):
            values[state] = (values[state] + table[state, state + 1 :] @ values[state + 1 :]) / exits[state]
        return values

    return solve


def sparse_lu(jumps: csr_array, leak: Floats) -> LinearSolver:
    """Quick on a chain that is long and thin. On a well-mixed one the factors fill in."""
    exits = leak + jumps.sum(axis=1)
    matrix = diags_array(np.ones(len(leak))) - diags_array(1 / exits) @ jumps
    solve = _superlu(matrix)
    return lambda right: solve(right / exits)


def occupation(jumps: csr_array, start: Floats) -> Floats:
    """Roughly in proportion to the time that a closed chain spends in each state."""
    exits = jumps.sum(axis=1)
    return _superlu((diags_array(exits + _faint_leak(exits)) - jumps).T)(start)


def _diagonal(jumps: csr_array, leak: Floats) -> LinearSolver:
    """The preconditioner for callers that have no better one. The engine has ILU(0)."""
    exits = leak + jumps.sum(axis=1)
    return lambda right: right / exits


@dataclass(frozen=True)
class Iterative:
    """A `Factoriser` whose solves gain only a few digits each."""

    preconditioner: Factoriser

    def __call__(self, jumps: csr_array, leak: Floats) -> LinearSolver:
        exits = leak + jumps.sum(axis=1)
        rough = self.preconditioner(jumps, leak)
        return partial(_bicgstab, lambda values: exits * values - jumps @ values, rough)

    def poisson(self, jumps: csr_array, reference: Ints, is_recurrent: Bools) -> LinearSolver:
        """An h that makes `b + Q h` level on each part of a closed chain. `reference` names a state's part.

        The level is carried as h's value at the reference, times a rate that suits the preconditioner. So
        the system is regular, however rare that state may be. Transient states get a faint shortcut to it:
        where their true wait is far longer, `b + Q h` stays off the level, but h stays within reach.
        """
        exits = jumps.sum(axis=1)
        leak = _faint_leak(exits)
        rough = self.preconditioner(jumps, leak)
        shortcut = np.where(is_recurrent, 0.0, leak)
        exits += shortcut
        rate = 1 / rough(np.ones(len(exits)))[reference] - shortcut

        def product(values: Floats) -> Floats:
            return exits * values - jumps @ values + rate * values[reference]

        def solve(right: Floats) -> Floats:
            values = _bicgstab(product, rough, right)
            return values - values[reference]

        return solve


def _faint_leak(exits: Floats) -> Floats:
    return np.where(exits > 0, FAINT_LEAK * exits, 1.0)


def _superlu(matrix: csr_array) -> LinearSolver:
    try:
        options = {"SymmetricMode": True}  # the pivots are all on the diagonal
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve
    except RuntimeError:  # singular in floats
        return lambda right: right * np.nan


def _dot(first: Floats, second: Floats) -> float:
    """BLAS would share it among threads, which made solves five times slower on a busy machine."""
    return np.einsum("i,i", first, second)


def _bicgstab(product: LinearSolver, rough: LinearSolver, right: Floats) -> Floats:
    """Van der Vorst's. The answer is NaN if it does not converge."""
    if not (size := np.abs(right).max()):
        return right
    values = np.zeros(len(right))
    residual = right / size
    direction = residual
    # The usual choice, the first residual, breaks down at once when that is nonzero in few states.
    shadow = np.random.default_rng(0).random(len(right))
    overlap = _dot(shadow, residual)
    goal = REDUCTION**2 * _dot(residual, residual)
    for _ in range(MOST_STEPS):
        step = rough(direction)
        image = product(step)
        length = overlap / _dot(shadow, image)
        values += length * step
        residual = residual - length * image
        if not _dot(residual, residual) > goal:
            return values * size
        step = rough(residual)
        smoothed = product(step)
        weight = _dot(smoothed, residual) / _dot(smoothed, smoothed)
        values += weight * step
        residual -= weight * smoothed
        if not _dot(residual, residual) > goal:
            return values * size
        previous, overlap = overlap, _dot(shadow, residual)
        direction = residual + (overlap / previous) * (length / weight) * (direction - weight * image)
    return right * np.nan
