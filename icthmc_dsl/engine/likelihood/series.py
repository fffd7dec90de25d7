"""A message across a short time, by uniformisation, and its posterior back again.

States whose logarithms lie far apart are crossed separately, in *bands*.
"""

from math import exp, inf, log

from icthmc_dsl.engine.compilation.jit import inlined, kernel
from icthmc_dsl.engine.likelihood.tables import MOST_TERMS, Flow
from icthmc_dsl.model.arrays import Floats

BAND = 100.0  # leaves a float some 230 digits for the chance of a jump
TINY = 1e-280  # a smaller chance counts as 0, so that its inverse cannot overflow
_ACCURACY = 1e-13  # of the last term, relative to each state's sum
_SUM, _WEIGHT, _BACK, _NEXT, _POSTERIOR = range(5)


@inlined
def log_add(first: float, second: float) -> float:
    high, low = max(first, second), min(first, second)
    return high if low == -inf else high + log(1 + exp(low - high))


@kernel
def forward(flow: Flow, fastest: float, time: float, before: Floats, after: Floats) -> None:
    for state in range(len(after)):
        after[state] = -inf
    top = top_below(before, inf)
    while top > -inf:
        _sum_series(flow, fastest, time, before, top)
        for state in range(len(after)):
            if flow.is_wanted[state] and flow.vectors[_SUM, state] > TINY:
                after[state] = log_add(after[state], top - fastest * time + log(flow.vectors[_SUM, state]))
        top = top_below(before, top - BAND)


@kernel
def backward(
    flow: Flow, fastest: float, time: float, before: Floats, after: Floats, posterior: Floats
) -> None:
    """Takes the posterior from the end to the beginning, and adds to the rates' slopes."""
    vectors, terms, size = flow.vectors, flow.terms, len(before)
    for state in range(size):
        vectors[_POSTERIOR, state] = posterior[state]
        posterior[state] = 0.0
    top = top_below(before, inf)
    while top > -inf:
        count = _sum_series(flow, fastest, time, before, top)
        for state in range(size):
            weight = vectors[_POSTERIOR, state] if vectors[_SUM, state] > TINY else 0.0
            if weight > 0:
                weight *= exp(top - fastest * time - after[state])
            vectors[_WEIGHT, state] = vectors[_BACK, state] = weight
        for term in range(count, 0, -1):
            factor = time / term
            for state in range(size):
                vectors[_NEXT, state] = flow.stay[state] * vectors[_BACK, state]
            for edge in range(len(flow.rate)):
                source = flow.source[edge]
                there = vectors[_BACK, flow.target[edge]]
                vectors[_NEXT, source] += flow.rate[edge] * there
                flow.slope[edge] += factor * terms[term - 1, source] * (there - vectors[_BACK, source])
            for state in range(size):
                vectors[_BACK, state] = vectors[_WEIGHT, state] + factor * vectors[_NEXT, state]
        for state in range(size):
            posterior[state] += terms[0, state] * vectors[_BACK, state]
        top = top_below(before, top - BAND)


@inlined
def top_below(logs: Floats, ceiling: float) -> float:
    top = -inf
    for state in range(len(logs)):
        if top < logs[state] < ceiling:
            top = logs[state]
    return top


@inlined
def _sum_series(flow: Flow, fastest: float, time: float, logs: Floats, top: float) -> int:
    """For the band below `top`. Returns the number of the last term."""
    vectors, terms, size = flow.vectors, flow.terms, len(logs)
    mass = 0.0  # of the latest term
    for state in range(size):
        value = 1.0 * (logs[state] == top)
        if top - BAND <= logs[state] < top:
            value = exp(logs[state] - top)
        terms[0, state] = vectors[_SUM, state] = value
        mass += value
    total = mass
    for term in range(1, MOST_TERMS):
        factor = time / term
        for state in range(size):
            vectors[_NEXT, state] = flow.stay[state] * terms[term - 1, state]
        for edge in range(len(flow.rate)):
            vectors[_NEXT, flow.target[edge]] += flow.rate[edge] * terms[term - 1, flow.source[edge]]
        for state in range(size):
            value = factor * vectors[_NEXT, state]
            terms[term, state] = value
            vectors[_SUM, state] += value
        mass *= fastest * factor
        total += mass
        if mass <= _ACCURACY * total and _has_settled(flow, term, mass):
            return term
    return MOST_TERMS - 1


@inlined
def _has_settled(flow: Flow, term: int, mass: float) -> bool:
    """No state still grows, or all that is left is nothing beside the sum of any state that is wanted."""
    is_still = is_negligible = True
    for state in range(len(flow.stay)):
        enough = _ACCURACY * max(flow.vectors[_SUM, state], TINY)
        is_still &= flow.terms[term, state] <= enough
        is_negligible &= mass <= enough or not flow.is_wanted[state]
    return is_still or is_negligible
