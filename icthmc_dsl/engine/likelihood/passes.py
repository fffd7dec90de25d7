"""The forward and the backward pass over each subject's steps."""

from math import exp, inf, log

from icthmc_dsl.engine.compilation.jit import entry_point, inlined, kernel
from icthmc_dsl.engine.likelihood.gap import copy, cross
from icthmc_dsl.engine.likelihood.series import log_add
from icthmc_dsl.engine.likelihood.tables import (
    ENTRY,
    LINES,
    NONE,
    OWN_SHARE,
    Flow,
    Labels,
    Steps,
    Transitions,
    Values,
)
from icthmc_dsl.engine.likelihood.transitions import cross_by_table
from icthmc_dsl.model.arrays import Bools, Floats, Ints

_BEFORE, _CHANCES, _CROSSED, _JUMPED = range(LINES)


@entry_point
def run_passes(
    steps: Steps,
    labels: Labels,
    values: Values,
    flow: Flow,
    table: Transitions,
    messages: Floats,
    stop: Bools,
    log_likelihoods: Floats,
    failures: Ints,
    scores: Floats,
) -> None:
    """Fills each subject's log-likelihood, and the step at which it becomes impossible, if any.

    Adds the gradient to `scores`, which is blocks x fitted numbers, unless that is empty.
    `messages` is (the most steps of a subject + 2) x LINES x (states + 1).
    """
    states = labels.initial.shape[1]
    posterior = messages[-1, 0]
    for subject in range(len(steps.initial)):
        first, end = steps.offsets[subject], steps.offsets[subject + 1]
        initial = labels.initial[steps.initial[subject]]
        for state in range(states):
            chance = values.value[initial[state]]
            messages[0, _BEFORE, state] = log(chance) if chance > 0 else -inf
        total = 0.0
        for step in range(first, end):
            if stop[0]:
                return
            own = messages[step - first]
            total += _advance(
                steps, labels, values, flow, table, step, own, messages[step - first + 1, _BEFORE]
            )
            if total == -inf:
                failures[subject] = step
                break
        if total > -inf:
            total += _normalised(messages[end - first, _BEFORE], posterior)
        log_likelihoods[subject] = total
        if total == -inf or end == first or not len(scores):
            continue
        for step in range(end - 1, first - 1, -1):
            if stop[0]:
                return
            score = scores[steps.block[step]]
            _retreat(steps, labels, values, flow, table, step, messages[step - first], messages[-1], score)
            if step == first or not _are_alike(steps, step - 1, step):
                _score_rates(steps, labels, values, flow, step, score)
        for state in range(states):
            if posterior[state] > 0:
                slope = posterior[state] / values.value[initial[state]]
                _add_score(values, initial[state], slope, scores[steps.block[first]])


@inlined
def _normalised(logs: Floats, chances: Floats) -> float:
    """Returns the log of their sum."""
    total = -inf
    for state in range(len(logs) - 1):
        total = log_add(total, logs[state])
    for state in range(len(logs) - 1):
        chances[state] = exp(logs[state] - total)
    chances[-1] = 0.0
    return total


@inlined
def _advance(
    steps: Steps,
    labels: Labels,
    values: Values,
    flow: Flow,
    table: Transitions,
    step: int,
    own: Floats,
    after: Floats,
) -> float:
    """Returns the logarithm that was taken out of the new message."""
    states, row = len(after) - 1, steps.row[step]
    own[_BEFORE, states] = -inf
    if steps.duration[step] > 0:
        _set_wanted(steps, labels, values, flow, step)
        _cross(steps, labels, values, flow, table, step, own, after, False)
    else:
        copy(own[_BEFORE], own[_CROSSED])
    if steps.jump[step] == NONE:
        copy(own[_CROSSED], own[_JUMPED])
    else:
        _jump(labels, values, steps.jump[step], steps.regime[step], own)
    top = -inf
    for state in range(states):
        after[state] = own[_JUMPED, state]
        if row != NONE:
            after[state] += values.value[labels.log_likelihoods[row, state]]
        top = max(top, after[state])
    for state in range(states):
        after[state] -= top
    return top


@inlined
def _retreat(
    steps: Steps,
    labels: Labels,
    values: Values,
    flow: Flow,
    table: Transitions,
    step: int,
    own: Floats,
    spare: Floats,
    score: Floats,
) -> None:
    posterior, row = spare[0], steps.row[step]
    for state in range(len(posterior) - 1 if row != NONE else 0):
        _add_score(values, labels.log_likelihoods[row, state], posterior[state], score)
    if steps.jump[step] != NONE:
        _jump_back(labels, values, steps.jump[step], steps.regime[step], own, spare, score)
    if steps.duration[step] > 0:
        for state in range(len(posterior)):
            flow.is_wanted[state] = posterior[state] > 0
        _cross(steps, labels, values, flow, table, step, own, posterior, True)


@inlined
def _are_alike(steps: Steps, first: int, second: int) -> bool:
    """Whether their slopes by the rates can be added up before they are scored."""
    has_same_rates = steps.regime[first] == steps.regime[second] and steps.other[first] == steps.other[second]
    return has_same_rates and steps.block[first] == steps.block[second]


@inlined
def _score_rates(steps: Steps, labels: Labels, values: Values, flow: Flow, step: int, score: Floats) -> None:
    """Uses up the flow's slopes."""
    regime, other = steps.regime[step], steps.other[step]
    for edge in range(len(flow.rate)):
        slope = flow.slope[edge]
        flow.slope[edge] = 0.0
        if other == regime:
            _add_score(values, labels.rates[regime, edge], slope, score)
        elif flow.rate[edge] > 0:
            _add_score(values, labels.rates[regime, edge], OWN_SHARE * slope, score)
            _add_score(values, labels.rates[other, edge], (1 - OWN_SHARE) * slope, score)


@inlined
def _cross(
    steps: Steps,
    labels: Labels,
    values: Values,
    flow: Flow,
    table: Transitions,
    step: int,
    own: Floats,
    posterior: Floats,
    is_back: bool,
) -> None:
    _set_rates(labels, values, flow, steps.regime[step], steps.other[step])
    gap, before, after = steps.gap[step], own[_BEFORE], own[_CROSSED]
    if gap == NONE or not cross_by_table(table, flow, gap, before, own[_CHANCES], after, posterior, is_back):
        cross(flow, steps.duration[step], before, after, posterior, is_back)


@inlined
def _set_rates(labels: Labels, values: Values, flow: Flow, regime: int, other: int) -> None:
    if flow.regimes[0] == regime and flow.regimes[1] == other:
        return
    flow.regimes[0], flow.regimes[1] = regime, other
    for edge in range(len(flow.rate)):
        rate = values.value[labels.rates[regime, edge]]
        if other != regime:
            rate = max(OWN_SHARE * rate + (1 - OWN_SHARE) * values.value[labels.rates[other, edge]], 0.0)
        flow.rate[edge] = rate if flow.source[edge] != flow.target[edge] else 0.0


@inlined
def _set_wanted(steps: Steps, labels: Labels, values: Values, flow: Flow, step: int) -> None:
    row = steps.row[step]
    is_read = row != NONE and steps.jump[step] == NONE
    for state in range(len(flow.stay) - 1):
        flow.is_wanted[state] = not is_read or values.value[labels.log_likelihoods[row, state]] > -inf
    flow.is_wanted[-1] = False
    if row != NONE and steps.jump[step] == ENTRY:
        for state in range(len(flow.stay)):
            flow.is_wanted[state] = False
        for edge in range(len(flow.rate)):
            if values.value[labels.log_likelihoods[row, labels.target[edge]]] > -inf:
                flow.is_wanted[flow.source[edge]] = True


@inlined
def _add_score(values: Values, label: int, slope: float, score: Floats) -> None:
    if slope != 0:  # a number that plays no part may have no derivative
        for place in range(values.start[label], values.start[label + 1]):
            score[values.coordinate[place]] += slope * values.slope[place]


@inlined
def _edges(labels: Labels, jump: int) -> range:
    if jump == ENTRY:
        return range(len(labels.sunk))
    return range(labels.action_start[jump], labels.action_start[jump + 1])


@inlined
def _label(labels: Labels, jump: int, regime: int, edge: int) -> int:
    """NONE for an edge that is no entry."""
    if jump != ENTRY:
        return labels.chances[edge]
    return labels.rates[regime, edge] if labels.sunk[edge] != labels.target[edge] else NONE


@kernel
def _jump(labels: Labels, values: Values, jump: int, regime: int, own: Floats) -> None:
    for state in range(own.shape[1]):
        own[_JUMPED, state] = -inf
    for edge in _edges(labels, jump):
        label, target = _label(labels, jump, regime, edge), labels.target[edge]
        if label != NONE and values.value[label] > 0:
            arriving = own[_CROSSED, labels.source[edge]] + log(values.value[label])
            own[_JUMPED, target] = log_add(own[_JUMPED, target], arriving)


@kernel
def _jump_back(
    labels: Labels, values: Values, jump: int, regime: int, own: Floats, spare: Floats, score: Floats
) -> None:
    posterior, later = spare[0], spare[1]
    for state in range(len(posterior)):
        later[state] = posterior[state]
        posterior[state] = 0.0
    for edge in _edges(labels, jump):
        label, source, target = _label(labels, jump, regime, edge), labels.source[edge], labels.target[edge]
        if label != NONE and values.value[label] > 0 and later[target] > 0:
            share = later[target] * exp(
                own[_CROSSED, source] + log(values.value[label]) - own[_JUMPED, target]
            )
            posterior[source] += share
            _add_score(values, label, share / values.value[label], score)
