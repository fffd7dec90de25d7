"""The forward and the backward pass over each subject's steps."""

from math import exp, inf, log

from icthmc_dsl.engine.compilation.jit import entry_point, inlined, kernel
from icthmc_dsl.engine.likelihood.gap import copy, cross
from icthmc_dsl.engine.likelihood.series import log_add
from icthmc_dsl.engine.likelihood.tables import (
    ENTRY,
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

_BEFORE, _CROSSED, _JUMPED = range(3)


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
    `messages` is (the most steps of a subject + 2) x 3 x (states + 1).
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
            _retreat(
                steps,
                labels,
                values,
                flow,
                table,
                step,
                messages[step - first],
                messages[-1],
                scores[steps.block[step]],
            )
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
    _prepare(steps, labels, values, flow, step)
    if steps.duration[step] > 0:
        _cross(steps, flow, table, step, own, after, False)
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
        _prepare(steps, labels, values, flow, step)
        _cross(steps, flow, table, step, own, posterior, True)
        regime, other = steps.regime[step], steps.other[step]
        for edge in range(len(flow.rate)):
            slope = flow.slope[edge]
            if other == regime:
                _add_score(values, labels.rates[regime, edge], slope, score)
            elif flow.rate[edge] > 0:
                _add_score(values, labels.rates[regime, edge], OWN_SHARE * slope, score)
                _add_score(values, labels.rates[other, edge], (1 - OWN_SHARE) * slope, score)


@inlined
def _cross(
    steps: Steps, flow: Flow, table: Transitions, step: int, own: Floats, posterior: Floats, is_back: bool
) -> None:
    gap, before, after = steps.gap[step], own[_BEFORE], own[_CROSSED]
    if gap == NONE or not cross_by_table(table, flow, gap, before, after, posterior, is_back):
        cross(flow, steps.duration[step], before, after, posterior, is_back)


@inlined
def _prepare(steps: Steps, labels: Labels, values: Values, flow: Flow, step: int) -> None:
    regime, other, row = steps.regime[step], steps.other[step], steps.row[step]
    for edge in range(len(flow.rate)):
        rate = values.value[labels.rates[regime, edge]]
        if other != regime:
            rate = max(OWN_SHARE * rate + (1 - OWN_SHARE) * values.value[labels.rates[other, edge]], 0.0)
        flow.rate[edge] = rate if flow.source[edge] != flow.target[edge] else 0.0
        flow.slope[edge] = 0.0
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
