"""The lower flow on listed vertices, followed by a real process that switches where bisection says.

A switch that it misses can only raise a value, so a value below a reported lower bound is a witness.
The functions are compiled for floats, and run as plain Python on long doubles.
"""

import numba
import numpy as np
from numba.extending import register_jitable
from scipy.integrate import DOP853

FEW_JUMPS = 40
GRID = np.union1d(np.linspace(0, 1, 3000), 2.0 ** np.arange(-45, 0, 0.004))
MOST_STEPS = 1500  # of Runge and Kutta in one gap; more means that they are chasing rounding


@register_jitable
def _improve(targets, vertices, counts, rates, u, noise):
    """Give each row the vertex that is best for `u`. Say whether any beat its rates by more than noise."""
    changed = False
    for x in range(len(u)):
        for vertex in range(counts[x]):
            gain = doubt = 0.0
            for k in range(targets.shape[1]):
                change, there = vertices[x, vertex, k] - rates[x, k], u[targets[x, k]]
                gain += change * (there - u[x])
                doubt += abs(change) * (abs(there) + abs(u[x]))
            if gain < -noise * doubt:
                changed = True
                for k in range(targets.shape[1]):
                    rates[x, k] = vertices[x, vertex, k]
    return changed


@register_jitable
def _series(targets, rates, u, step, noise):
    """Taylor's series for a fraction of a jump, until every state's term is negligible."""
    total, term, following = u.copy(), u.copy(), u.copy()
    for order in range(1, 60):
        is_done = True
        for x in range(len(u)):
            slope = 0.0
            for k in range(targets.shape[1]):
                slope += rates[x, k] * (term[targets[x, k]] - term[x])
            following[x] = slope * step / order
            total[x] += following[x]
            is_done = is_done and abs(following[x]) <= noise / 100 * abs(total[x])
        term, following = following, term
        if is_done:
            break
    return total


@register_jitable
def _times(matrix, u):
    result = np.zeros_like(u)
    for x in range(len(u)):
        for y in range(len(u)):
            result[x] += matrix[x, y] * u[y]
    return result


@register_jitable
def _square(ladder, level):
    """Nothing is subtracted, and the rows are made to add up to 1 again."""
    size = ladder.shape[1]
    for x in range(size):
        total = 0.0
        for y in range(size):
            entry = 0.0
            for via in range(size):
                entry += ladder[level - 1, x, via] * ladder[level - 1, via, y]
            ladder[level, x, y] = entry
            total += entry
        for y in range(size):
            ladder[level, x, y] /= total


def follow(targets, vertices, counts, u, duration, speed, noise, looks):
    """`u` after `duration`, or NaN after too many switches.

    It looks for a switch `looks` times a jump, and later as often each time that the wait doubles.
    """
    size, rates = len(u), vertices[:, 0].copy()
    top = max(int(np.log2(speed * duration / np.sqrt(noise))), 0) + 1
    unit, is_stiff = duration / 2.0**top, speed * duration > FEW_JUMPS
    short = max(int(np.log2(1 / (looks * speed * unit))), 0)
    ladder = np.zeros((top + 2 if is_stiff else 0, size, size), u.dtype)
    left, witness = duration, u
    for _ in range(200 + 60 * size):
        # One least step, taken again until its rates suit its end, so that zeros stay exact.
        _improve(targets, vertices, counts, rates, witness, noise)
        for _ in range(size + 1):
            witness = _series(targets, rates, u, min(unit, left), noise)
            if not _improve(targets, vertices, counts, rates, witness, noise):
                break
        u, left = witness, left - min(unit, left)
        level, built, waited, is_closing = short, -1, 0.0, False
        while level >= 0 and left > 0:
            while level > short and unit * 2.0**level > left:
                level -= 1
            step = min(unit * 2.0**level, left)
            if level <= short:
                trial = _series(targets, rates, u, step, noise)
            else:
                if built < 0:
                    for y in range(size):
                        column = np.zeros_like(u)
                        column[y] = 1
                        column = _series(targets, rates, column, unit * 2.0**short, noise)
                        for x in range(size):
                            ladder[short, x, y] = column[x]
                    built = short
                while built < level:
                    built += 1
                    _square(ladder, built)
                trial = _times(ladder[level], u)
            if _improve(targets, vertices, counts, rates.copy(), trial, noise):
                witness, is_closing = trial, True
            else:
                u, left, waited = trial, left - step, waited + step
            if is_closing:
                level -= 1
            elif is_stiff and waited >= 2 * looks * step:
                level += 1
        if left <= 0:
            return u
    return u * np.nan


follow_quickly = numba.njit(cache=True)(follow)


@numba.njit(cache=True)
def follow_on_grid(targets, vertices, counts, u, duration):
    """For a gap of at most one jump, in which `follow` may overlook a switch that is soon undone.

    The steps shrink towards the gap's end, where values of very different sizes overtake each other.
    """
    rates = vertices[:, 0].copy()
    for step in duration * np.diff(GRID):
        _improve(targets, vertices, counts, rates, u, 0.0)
        _improve(targets, vertices, counts, rates, _series(targets, rates, u, step / 2, 4e-15), 0.0)
        u = _series(targets, rates, u, step, 4e-15)
    return u


def follow_curves(targets, vertices_at, counts, u, duration, accuracy):
    """The same flow by Runge and Kutta, for vertices that depend on the time left. It is no witness."""
    u = u.astype(float)
    if np.abs(u).max() > 1e50:  # it stands for infinity, and would overflow the control of the steps
        return u * np.nan
    is_spare = np.arange(vertices_at(0).shape[1]) >= counts[:, None]

    def slope(back, values):
        rises = values[targets] - values[:, None]
        return np.where(is_spare, np.inf, np.einsum("xvk,xk->xv", vertices_at(back), rises)).min(axis=1)

    floor = accuracy / 1000 * np.abs(u[u != 0]).min(initial=1)
    stepper = DOP853(slope, 0, u, duration, rtol=accuracy, atol=floor)
    for _ in range(MOST_STEPS):
        if stepper.status == "running":
            stepper.step()
    found = stepper.y if stepper.status == "finished" else u * np.nan
    # Which values stay exactly 0 depends only on the signs of the rates.
    frozen = vertices_at(0.4 * duration).astype(float)
    speed = frozen.sum(axis=2).max()
    return (
        found * (follow_quickly(targets, frozen, counts, u, duration, speed, 4e-15, 8) != 0)
        if speed
        else found
    )
