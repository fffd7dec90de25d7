"""Gaps that share their rates: each transition chance is a polynomial in the expected jumps.

A regime's polynomials are found once, and a chance with its derivatives once for each distinct gap, on need.
"""

from math import exp, inf, log

from icthmc_dsl.engine.compilation.jit import inlined, kernel
from icthmc_dsl.engine.likelihood.gap import set_stays
from icthmc_dsl.engine.likelihood.series import BAND, TINY, top_below
from icthmc_dsl.engine.likelihood.tables import MOST_TABLED_JUMPS, MOST_TABLED_TERMS, Flow, Transitions
from icthmc_dsl.model.arrays import Floats

_SLOWEST = 1e-100  # of the greatest exit rate, by which the derivatives are divided
_FEWEST_TERMS = 12  # on the line from there to the most, the first term left out is about 1e-13 at worst
_CHANCE, _EARLIER = range(2)


@inlined
def cross_by_table(
    table: Transitions, flow: Flow, gap: int, before: Floats, after: Floats, posterior: Floats, is_back: bool
) -> bool:
    """As `cross`. Returns False, having done nothing, for a stiff gap or a message of several bands."""
    regime, states, vectors = table.regime[gap], len(before) - 1, flow.vectors
    if table.fastest[regime] < 0:
        _expand(table, flow, regime)
    jumps, top = table.fastest[regime] * table.duration[gap], top_below(before, inf)
    if table.fastest[regime] < _SLOWEST or jumps > MOST_TABLED_JUMPS or top_below(before, top - BAND) > -inf:
        return False
    for state in range(states):
        way = before[state] - top
        vectors[_CHANCE, state] = 1.0 if way == 0 else exp(way) if way > -inf else 0.0
        vectors[_EARLIER, state] = 0.0
    for end in range(states):
        total = 0.0
        for start in range(states if (posterior[end] > 0 if is_back else flow.is_wanted[end]) else 0):
            if vectors[_CHANCE, start] > 0:
                if not table.is_known[gap, start, end]:
                    _fill(table, gap, start, end, jumps)
                total += vectors[_CHANCE, start] * table.chances[gap, start, end, -1]
        if not is_back:
            after[end] = top - jumps + log(total) if total > TINY else -inf
            continue
        for start in range(states if total > TINY else 0):
            if vectors[_CHANCE, start] > 0:
                weight = vectors[_CHANCE, start] * (posterior[end] / total)
                vectors[_EARLIER, start] += weight * table.chances[gap, start, end, -1]
                for edge in range(len(flow.rate)):
                    flow.slope[edge] += weight * table.chances[gap, start, end, edge]
    if not is_back:
        after[states] = -inf
    for state in range(states if is_back else 0):
        posterior[state] = vectors[_EARLIER, state]
    return True


@inlined
def _term_count(jumps: float, states: int) -> int:
    """A chance's first term may come only after a jump through every state."""
    return states + _FEWEST_TERMS + int((MOST_TABLED_TERMS - _FEWEST_TERMS) * jumps / MOST_TABLED_JUMPS)


@kernel
def _expand(table: Transitions, flow: Flow, regime: int) -> None:
    """Term k is the k-th power of the uniformised chain's matrix over k!, after its slopes by each rate."""
    table.fastest[regime] = fastest = set_stays(flow)
    if fastest < _SLOWEST:
        return
    states, edges = table.terms.shape[1], len(flow.rate)
    count = _term_count(min(fastest * table.longest[regime], MOST_TABLED_JUMPS), states)
    for start in range(states):
        terms = table.terms[regime, start]
        for end in range(states):
            for slot in range(edges + 1):
                terms[end, 0, slot] = 1.0 * (end == start and slot == edges)
        for term in range(1, count):
            factor = 1 / (fastest * term)
            for end in range(states):
                for slot in range(edges + 1):
                    terms[end, term, slot] = factor * flow.stay[end] * terms[end, term - 1, slot]
            for edge in range(edges):
                source, target = flow.source[edge], flow.target[edge]
                moved = factor * terms[source, term - 1, edges]
                terms[source, term, edge] -= moved
                if target < states:
                    terms[target, term, edge] += moved
                    for slot in range(edges + 1):
                        terms[target, term, slot] += factor * flow.rate[edge] * terms[source, term - 1, slot]


@inlined
def _fill(table: Transitions, gap: int, start: int, end: int, jumps: float) -> None:
    """By Horner's rule, and without the factor exp(-jumps)."""
    terms, own = table.terms[table.regime[gap], start, end], table.chances[gap, start, end]
    for slot in range(len(own)):
        own[slot] = 0.0
    for term in range(_term_count(jumps, table.terms.shape[1]) - 1, -1, -1):
        for slot in range(len(own)):
            own[slot] = own[slot] * jumps + terms[term, slot]
    table.is_known[gap, start, end] = True
