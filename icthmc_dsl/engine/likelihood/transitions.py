"""Gaps that share their rates: each transition chance is a polynomial in the expected jumps.

A regime's polynomials are found once, and a chance with its derivatives once for each distinct gap, on need.
"""

from math import exp, inf, log

from icthmc_dsl.engine.compilation.jit import inlined, kernel
from icthmc_dsl.engine.compilation.lanes import WIDTH, lanes, load, store
from icthmc_dsl.engine.likelihood.gap import set_stays
from icthmc_dsl.engine.likelihood.series import BAND, TINY, top_below
from icthmc_dsl.engine.likelihood.tables import MOST_TABLED_JUMPS, MOST_TABLED_TERMS, Flow, Transitions
from icthmc_dsl.model.arrays import Floats

_SLOWEST = 1e-100  # of the greatest exit rate, by which the derivatives are divided
_FEWEST_TERMS = 12  # on the line from there to the most, the first term left out is about 1e-13 at worst


@inlined
def cross_by_table(
    table: Transitions,
    flow: Flow,
    gap: int,
    before: Floats,
    chances: Floats,
    after: Floats,
    posterior: Floats,
    is_back: bool,
) -> bool:
    """As `cross`. Returns False, having done nothing, for a stiff gap or a message of several bands.

    It leaves `before` as `chances`, for the way back.
    """
    regime = table.regime[gap]
    if table.fastest[regime] < 0:
        _expand(table, flow, regime)
    jumps, top = table.fastest[regime] * table.duration[gap], top_below(before, inf)
    if table.fastest[regime] < _SLOWEST or jumps > MOST_TABLED_JUMPS or top_below(before, top - BAND) > -inf:
        return False
    if is_back:
        _backward(table, flow, gap, chances, posterior)
        return True
    states = len(before) - 1
    for state in range(states):
        way = before[state] - top
        chances[state] = 1.0 if way == 0 else exp(way) if way > -inf else 0.0
    for end in range(states):
        total = 0.0
        for start in range(states if flow.is_wanted[end] else 0):
            if chances[start] > 0:
                if not table.is_known[gap, start, end]:
                    _fill(table, gap, start, end, jumps)
                total += chances[start] * table.chances[gap, start, end, -1]
        after[end] = top - jumps + log(total) if total > TINY else -inf
    after[states] = -inf
    return True


@inlined
def _backward(table: Transitions, flow: Flow, gap: int, chances: Floats, posterior: Floats) -> None:
    """A state has a posterior only if it was wanted, so the way forward has filled all that this reads."""
    states, later = len(chances) - 1, flow.vectors[0]
    for state in range(states):
        later[state] = posterior[state]
        posterior[state] = 0.0
    for end in range(states):
        if later[end] > 0:
            total = 0.0
            for start in range(states):
                if chances[start] > 0:
                    total += chances[start] * table.chances[gap, start, end, -1]
            share = later[end] / total
            for start in range(states):
                if chances[start] > 0:
                    weight, own = chances[start] * share, table.chances[gap, start, end]
                    posterior[start] += weight * own[-1]
                    for slot in range(0, len(own), WIDTH):
                        store(flow.slope, slot, load(flow.slope, slot) + weight * load(own, slot))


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
    states, edges, slots = table.terms.shape[1], len(flow.rate), table.terms.shape[-1]
    count = _term_count(min(fastest * table.longest[regime], MOST_TABLED_JUMPS), states)
    for start in range(states):
        terms = table.terms[regime, start]
        for end in range(states):
            for slot in range(slots):
                terms[end, 0, slot] = 1.0 * (end == start and slot == slots - 1)
        for term in range(1, count):
            factor = 1 / (fastest * term)
            for end in range(states):
                for slot in range(slots):
                    terms[end, term, slot] = factor * flow.stay[end] * terms[end, term - 1, slot]
            for edge in range(edges):
                source, target = flow.source[edge], flow.target[edge]
                moved = factor * terms[source, term - 1, -1]
                terms[source, term, edge] -= moved
                if target < states:
                    terms[target, term, edge] += moved
                    for slot in range(slots):
                        terms[target, term, slot] += factor * flow.rate[edge] * terms[source, term - 1, slot]


@inlined
def _fill(table: Transitions, gap: int, start: int, end: int, jumps: float) -> None:
    """By Horner's rule, and without the factor exp(-jumps)."""
    terms, own = table.terms[table.regime[gap], start, end], table.chances[gap, start, end]
    slots, count = len(own), _term_count(jumps, table.terms.shape[1])
    for slot in range(0, slots, WIDTH):
        total = lanes(0.0, 0.0, 0.0, 0.0)
        for term in range(count - 1, -1, -1):
            total = jumps * total + load(terms, term * slots + slot)
        store(own, slot, total)
    table.is_known[gap, start, end] = True
