"""A guess at the flow under frozen rates, by shift-and-invert Arnoldi. It proves nothing.

The change `w` from the start `u` solves `w' = Q w + Q u`. With `M` for the inverse of `I - shift Q`, it is
sought in the Krylov space of `M` from `M Q u`. So accuracy is relative to the change, however small that is.
"""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.linalg import expm
from scipy.sparse import csr_array

from icthmc_dsl.engine.compilation.jit import entry_point
from icthmc_dsl.engine.preconditioner import incomplete_lu
from icthmc_dsl.engine.residual.proof import DEGREE, POINTS
from icthmc_dsl.horizon.linear import Iterative
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.rows import Rows

MOST_VECTORS = 32  # with more, keeping them orthogonal costs more than a new window
VECTORS_PER_LOOK = 4  # a look at the error costs as much as a few solves on a small chain
SHIFT = 1 / 16  # of the window; the number of vectors changes little from a half to twice this
SAMPLES = 32  # enough for a fit of DEGREE to be well conditioned
SOLVE_PART = 0.02  # of the error allowed, for each solve's residual
ROUGHEST_SOLVE = 1e-3
MOST_REFINEMENTS = 4  # each gains four digits

# The fit leaves out the start, where a fast edge may still have to settle.
_TIMES = np.arange(1, SAMPLES + 1) / SAMPLES
_FIT = np.linalg.pinv([comb(DEGREE, k) * _TIMES**k * (1 - _TIMES) ** (DEGREE - k) for k in range(POINTS)])


class Resolvent:
    """Applies `M`, and counts its passes over the edges. Vectors are in units of `scale`."""

    def __init__(self, rows: Rows, rate: Floats, shift: float, scale: Floats | None = None) -> None:
        self.shift = shift
        self.passes = 0
        self.scale = np.ones(rows.size) if scale is None else scale
        jumps = shift * rate * (self.scale[rows.target] / self.scale[rows.source])
        self._jumps = csr_array((jumps, rows.target, rows.start), (rows.size, rows.size), copy=True)
        self._diagonal = 1 + np.bincount(rows.source, shift * rate, rows.size)
        leak = 1 + np.bincount(rows.source, shift * rate - jumps, rows.size).astype(np.float64)
        self._factors = incomplete_lu(self._jumps, leak)
        self._leak = leak

    def __call__(self, right: Floats, accuracy: float) -> Floats:
        values = self._roughly(right)
        last = np.inf
        for _ in range(MOST_REFINEMENTS):
            residual = right - self._diagonal * values + self._jumps @ values
            size = np.abs(residual).max()
            if not accuracy < size < last / 10:  # or rounding is all that is left
                break
            # Made anew: kept on this object it would form a cycle, and hold each window's factors in memory.
            values += Iterative(lambda *_: self._roughly)(self._jumps, self._leak)(residual)
            last = size
        return values

    def _roughly(self, right: Floats) -> Floats:
        self.passes += 1
        return self._factors(right)


@dataclass(frozen=True, eq=False)
class Guess:
    """The path `start + scale * (output @ x @ basis)`, where `x' = generator @ x` from `origin`."""

    start: Floats
    scale: Floats
    basis: Floats
    generator: Floats
    output: Floats
    reach: float  # up to which it seems accurate

    @property
    def origin(self) -> Floats:
        return np.eye(len(self.generator))[-1]

    @property
    def is_simple(self) -> bool:
        """Whether the first look found it accurate, as it does while little happens."""
        return len(self.basis) <= VECTORS_PER_LOOK + 1

    def piece(self, origin: Floats, length: float) -> tuple[Floats, Floats]:
        """The Bernstein points of the path from some `x`, and the `x` at its end."""
        samples = _samples(self.generator, origin, length)
        # Fitting the differences keeps the fit's own rounding small.
        weights = self.output @ ((samples - samples[:, :1]) @ _FIT + samples[:, :1])
        points = np.zeros((len(self.start), POINTS))
        _combine(self.start, self.scale, self.basis, weights, points)
        return points, samples[:, -1]

    def at(self, time: float) -> Floats:
        weights = self.output @ expm(time * self.generator)[:, -1]
        return self.start + self.scale * np.einsum("k,ki", weights, self.basis)


def guess_window(resolvent: Resolvent, start: Floats, slope: Floats, length: float, error: float) -> Guess:
    """`slope` is `Q u`. The products go through einsum, since BLAS's threads are slow on a busy machine."""
    basis = np.empty((MOST_VECTORS + 1, len(start)))
    hessenberg = np.zeros((MOST_VECTORS + 1, MOST_VECTORS))
    basis[0] = resolvent(resolvent.shift * slope / resolvent.scale, SOLVE_PART * SHIFT * error)
    if (size := _normalise(basis[0])) == 0:
        return Guess(start, resolvent.scale, basis[:1], np.zeros((1, 1)), np.zeros((1, 1)), length)
    # Later vectors weigh less in the path, so their solves may be rougher.
    weight = size / SHIFT
    for count in range(1, MOST_VECTORS + 1):
        accuracy = min(SOLVE_PART * SHIFT * error / weight, ROUGHEST_SOLVE * np.abs(basis[count - 1]).max())
        basis[count] = resolvent(basis[count - 1], accuracy)
        for _ in range(2):  # once leaves too much where the new part is small
            overlaps = np.einsum("ki,i", basis[:count], basis[count])
            basis[count] -= np.einsum("k,ki", overlaps, basis[:count])
            hessenberg[:count, count - 1] += overlaps
        hessenberg[count, count - 1] = new = _normalise(basis[count])
        is_complete = not new > 1e-14  # what is left is rounding
        if count % VECTORS_PER_LOOK and not is_complete:
            continue
        generator, output = _projected(hessenberg[: count + 1, :count], resolvent.shift, size)
        samples = _samples(generator, np.eye(count + 1)[-1], length)
        # The residual is the last vector times this.
        residual = np.abs(output[-1] @ (generator @ samples - samples / resolvent.shift))
        errors = 2 * (abs(output[-1, -1]) + residual.cumsum() * length / SAMPLES) * np.abs(basis[count]).max()
        reach = length * np.count_nonzero(errors <= error) / SAMPLES
        if reach == length or is_complete:
            break
        weight = min(weight, size * np.abs(samples[count - 1]).max() + error)
    return Guess(start, resolvent.scale, basis[: count + 1], generator, output, reach)


def _normalise(vector: Floats) -> float:
    size = float(np.sqrt(np.einsum("i,i", vector, vector)))
    vector /= size or 1.0
    return size


def _projected(hessenberg: Floats, shift: float, size: float) -> tuple[Floats, Floats]:
    """The output adds some of the last vector, which keeps the fast rates out of the residual."""
    count = hessenberg.shape[1]
    generator = np.zeros((count + 1, count + 1))
    try:
        inverse = np.linalg.inv(hessenberg[:count])
    except np.linalg.LinAlgError:
        inverse = np.full((count, count), np.nan)
    generator[:count, :count] = (np.eye(count) - inverse) / shift
    generator[:count, count] = inverse[:, 0] / shift
    output = np.eye(count + 1)
    output[count] = hessenberg[count, -1] * (output[count - 1] - shift * generator[count - 1])
    return generator, size * output


def _samples(generator: Floats, origin: Floats, length: float) -> Floats:
    samples = np.empty((SAMPLES + 1, len(origin)))
    samples[0] = origin
    _follow(np.ascontiguousarray(expm(length / SAMPLES * generator)), samples)
    return samples[1:].T


@entry_point
def _follow(step: Floats, samples: Floats) -> None:
    for sample in range(1, len(samples)):
        for row in range(len(step)):
            total = 0.0
            for column in range(len(step)):
                total += step[row, column] * samples[sample - 1, column]
            samples[sample, row] = total


@entry_point
def _combine(start: Floats, scale: Floats, basis: Floats, weights: Floats, points: Floats) -> None:
    for state in range(len(start)):
        for vector in range(len(basis)):
            entry = basis[vector, state]
            for k in range(POINTS):
                points[state, k] += entry * weights[vector, k]
        for k in range(POINTS):
            points[state, k] = start[state] + scale[state] * points[state, k]
