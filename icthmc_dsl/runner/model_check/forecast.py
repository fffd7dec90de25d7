"""Each subject's distribution over the states through its follow-up, given that it is still at risk.

These are plain floats for a figure, with no proof of their error.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints, owners
from icthmc_dsl.model.chain.actions import centre
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.timeline.problem import Problem, pose
from icthmc_dsl.model.timeline.timeline import NO_ACTION, NO_ROW, Timeline
from icthmc_dsl.records import dataclass
from icthmc_dsl.runner.model_check.follow_up import FollowUp

_MOST_DENSE = 40  # states; beyond, a matrix for each step costs more than a series of sparse products
_BATCH = 200_000  # entries of matrices, so that they stay in the processor's cache
_TERMS = 6  # of the exponential's series, which at a norm of 1/8 leave 1e-10
_NEARLY_ONE = 1 - 2.0**-40  # a chance of 1 would be an infinite hazard


@dataclass(frozen=True, eq=False)
class Forecast:
    """For each point of the timeline, which has the follow-up's grid among its own."""

    timeline: Timeline
    on_grid: Ints  # the place in the grid, or -1
    living: Floats  # points x states, before the point's reading: the distribution outside the final states
    hazard: Floats  # points x final states: the cumulative one over the gap, for an exact state
    found: Floats  # and for another, the chance that this visit is the first to record it

    @classmethod
    def of(cls, chain: Chain, follow_up: FollowUp) -> "Forecast":
        problem, _ = pose(chain, follow_up.cohort, [], checks_ages=False)
        timeline, on_grid = _with_grid(problem.timeline, follow_up)
        count, final = len(timeline.times), follow_up.final
        is_read = timeline.row != NO_ROW
        is_visit = is_read & follow_up.is_visit[timeline.row]
        is_used = (is_read & follow_up.is_baseline[timeline.row]) | (is_visit & follow_up.is_sequential)
        # Until follow-up begins, a subject is known to live.
        is_alive = is_visit | (timeline.times <= follow_up.begins[follow_up.subjects][timeline.subject])
        actions = [centre(action) for action in problem.actions]
        exact = final & chain.exact
        beliefs = _initial(problem)[timeline.initial]
        living = np.zeros((count, len(final)))
        hazard, found = np.zeros((2, count, final.sum()))
        for points, matrices in _steps(problem.rates, timeline):
            who = timeline.subject[points]
            if matrices is None:
                belief = _flow_sparsely(beliefs[who], problem.rates, timeline, points)
            else:
                belief = np.einsum("pi,pij->pj", beliefs[who], matrices)
            hazard[points] = (belief * exact)[:, final]
            belief = _normalised(belief * ~exact)
            found[points] = belief[:, final] * is_visit[points, None]
            living[points] = _normalised(belief * ~final)
            belief = np.where(is_alive[points, None], living[points], belief)
            if (used := is_used[points]).any():
                belief[used] = _weighed(belief[used], problem.log_likelihood[timeline.row[points[used]]])
            for place, action in enumerate(actions):
                taking = np.flatnonzero(timeline.action[points] == place)
                moved = np.zeros((len(taking), len(final)))
                np.add.at(moved.T, action.target, (belief[taking][:, action.source] * action.lower).T)
                belief[taking] = moved
            beliefs[who] = belief
        dying = hazard.sum(axis=1, keepdims=True)
        hazard = _normalised(hazard) * -np.log1p(-np.minimum(dying, _NEARLY_ONE))
        return cls(timeline, on_grid, living, hazard, found)


def _with_grid(whole: Timeline, follow_up: FollowUp) -> tuple[Timeline, Ints]:
    """The followed subjects up to their ends, with points at their first rows and on the grid."""
    subjects, grid = follow_up.subjects, follow_up.grid
    ends = whole.position(subjects, follow_up.ends[subjects])
    timeline = whole.take(subjects, ends - whole.offsets[subjects])
    times = np.column_stack([follow_up.begins[subjects], follow_up.origins[subjects, None] + grid])
    is_inside = (times > times[:, :1]) & (times <= follow_up.ends[subjects, None])
    is_inside[:, 0] = True
    subject, place = np.nonzero(is_inside)
    at = timeline.position(subject, times[is_inside])
    on_grid = np.insert(np.full(len(timeline.times), -1), at, place - 1)
    regime, action = timeline.regime_at(subject, at), np.full(len(at), NO_ACTION)
    return timeline.with_points(subject, times[is_inside], regime, action, at), on_grid


def _initial(problem: Problem) -> Floats:
    """Sets x states. Where the start is left open, the first reading decides alone."""
    size, initial = len(problem.states), problem.initial
    if initial is None:
        return np.full((1, size), 1 / size)
    weights = np.zeros((len(initial), size))
    weights[:, initial.target] = initial.lower + initial.upper
    return _normalised(weights)


def _normalised(weights: Floats) -> Floats:
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals > 0, totals, 1)


def _weighed(belief: Floats, log_likelihood: Floats) -> Floats:
    """A reading that the forecast rules out, if only by underflow, starts it anew."""
    with np.errstate(divide="ignore"):
        logs = np.log(belief) + log_likelihood
    logs = np.where(np.isfinite(logs).any(axis=1, keepdims=True), logs, log_likelihood)
    return _normalised(np.exp(logs - np.nan_to_num(logs.max(axis=1, keepdims=True))))


def _steps(rates: Regimes, timeline: Timeline) -> Iterator[tuple[Ints, Floats | None]]:
    """Points of different subjects, each after those before it, with their gaps' transition matrices."""
    rank = np.arange(len(timeline.times)) - timeline.offsets[owners(timeline.offsets)]
    order = np.argsort(rank, kind="stable")
    is_dense = rates.size <= _MOST_DENSE
    batch = max(1, _BATCH // (rates.size**2 if is_dense else rates.size + len(rates.target)))
    for first in range(0, len(order), batch):
        points = order[first : first + batch]
        matrices = _transition_matrices(rates, _integrals(rates, timeline, points)) if is_dense else None
        for begin, end in pairwise([*np.flatnonzero(np.diff(rank[points], prepend=-1)), len(points)]):
            yield points[begin:end], None if matrices is None else matrices[begin:end]


def _integrals(rates: Regimes, timeline: Timeline, points: Ints) -> Floats:
    """Points x edges: of each rate over the gap. Gaps are short, so the order of jumps in one is ignored."""
    regime, duration = timeline.regime_before[points], timeline.duration[points]
    if not rates.curves:
        return rates.lower[regime] * duration[:, None]
    place, edge = np.indices((len(points), len(rates.target))).reshape(2, -1)
    total = np.zeros(len(place))
    for node, weight in zip(*np.polynomial.legendre.leggauss(3), strict=True):
        times = timeline.times[points] - duration * (1 + node) / 2
        total += weight / 2 * rates.known_at(regime[place], edge, times[place])
    return total.reshape(len(points), -1) * duration[:, None]


def _transition_matrices(rates: Regimes, integrals: Floats) -> Floats:
    """By scaling and squaring, for all at once: scipy would loop over them in Python."""
    exits = rates.exits(integrals)
    halvings = np.maximum(np.frexp(exits.max(axis=1))[1] + 4, 0)
    identity = np.eye(rates.size)
    step = -exits[:, :, None] * identity
    for edge, (source, target) in enumerate(zip(rates.source, rates.target, strict=True)):
        step[:, source, target] += integrals[:, edge]
    step = np.ldexp(step, -halvings[:, None, None])
    matrices = identity + step / _TERMS
    for term in range(_TERMS - 1, 0, -1):
        matrices = identity + step @ matrices / term
    for done in range(halvings.max()):
        square = matrices[halvings > done] @ matrices[halvings > done]
        matrices[halvings > done] = square / square.sum(axis=2, keepdims=True)
    return np.maximum(matrices, 0)


def _flow_sparsely(beliefs: Floats, rates: Regimes, timeline: Timeline, points: Ints) -> Floats:
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import expm_multiply

    integrals = _integrals(rates, timeline, points)
    shift = rates.size * np.arange(len(points))[:, None]
    places = (rates.target + shift).ravel(), (rates.source + shift).ravel()
    jumps = csr_array((integrals.ravel(), places), shape=(beliefs.size, beliefs.size))
    flowed = expm_multiply(jumps - diags_array(rates.exits(integrals).ravel()), beliefs.ravel())
    return np.maximum(flowed.reshape(beliefs.shape), 0)
