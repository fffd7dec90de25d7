"""The generalised Bayes rule: the search for the root of G (docs/method.md, "Conditioning").

With `side` 1 the gamble is f - mu and the root is the lower bound. With -1 it is mu - f, and the root
is the upper bound. Either way G >= 0 on the outer side of the root and G < 0 on the inner.
"""

import math
from typing import NamedTuple

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.message import assign, plain
from icthmc_dsl.engine.search.accuracy import SMALL_PART, allowed_error, is_narrow
from icthmc_dsl.engine.search.box import MOST, box_average, box_span, settled_sign
from icthmc_dsl.engine.sweep import at_origin, sweep
from icthmc_dsl.engine.tables import EPSILON, Message, Messages, Operator, Program, Scratch
from icthmc_dsl.plan.tape import ANY_STATE, UNKNOWN_PAST

WINDOW = 0.45  # of the error allowed, on each side of a guess: a probe that succeeds then ends the search
SEARCH_GAIN = 0.01  # an estimate that has just moved far is worth finding only to this part of that move
ROUGH_LOSS = 1e-5  # for each jump of the first probe, whose guess is blind and which seldom proves much
CONTRACTION = 0.7  # Newton's moves must shrink by this, or bisection is about as quick
LONG_PAST = 8  # rows; over fewer, one search says little about the next
USUAL_MISS = (
    0.03  # of the last move: each guess changes the best rates further back, so convergence is linear
)
OUTWARDS = 0.7  # of half a window, which leaves the inner end room for the sweep's errors
REPEATS = 3  # probes of a guess that Newton's method no longer improves, before bisection
MOST_PROBES = 256  # only a guard: 50 halvings reach the smallest error allowed


class Guess(NamedTuple):
    mu: float
    last_move: float  # of Newton's method; infinite until it has made one from a guess of its own
    repeats: int  # how many are left


@inlined
def _payoff(messages: Messages, state: int, side: float) -> tuple[float, float]:
    """An enclosure of the lower expectation of `side * f`."""
    entry = messages.payoff[0 if side > 0 else 1, state]
    return plain(entry.low, entry.level), -plain(-entry.high, entry.level)


@kernel
def branch(messages: Messages, states: int, width: int, side: float, outer: float, inner: float) -> None:
    """Multiply the gamble by the later evidence: the least where it gains and the most where it loses.

    `low` is for mu = outer and `high` for mu = inner. `size` is for f + mu, at their middle.
    """
    for state in range(width):
        least, most = _payoff(messages, state, side)
        low, high = least - side * outer, most - side * inner
        later = messages.later[0 if low >= 0 else 1, state if state < states else state % states]
        small, large = (later.low, later.high) if low >= 0 else (-later.high, -later.low)
        low *= (small * (1 - 4 * EPSILON)) if low >= 0 else (large * (1 + 4 * EPSILON))
        high *= (large * (1 + 4 * EPSILON)) if high >= 0 else (small * (1 - 4 * EPSILON))
        size = (abs(least + most) + outer + inner) * (small + large) / 4
        assign(messages.current[state], low, high, size, later.level)


@inlined
def _newton(middle: float, size: float, side: float, centre: float) -> float:
    """The root under the rates just chosen, from E[side * (f - mu)] and E[f + mu]. NaN without evidence."""
    ratio = (size + side * middle) / max(size - side * middle, 0.0)
    # The limits keep it positive, since `_recentre` divides by it.
    return ratio if math.isnan(ratio) else min(1.0, centre * min(max(ratio, 1e-9), 1e9))


@kernel
def _recentre(message: Message, states: int, side: float, old: float, new: float, window: float) -> None:
    """Turn the message for one mu into an unproved one for another, keeping the rates chosen so far."""
    for state in range(states):
        entry = message[state]
        middle = side * (entry.low + entry.high) / 2
        payoff = max(entry.size + middle, 0.0) / 2
        mass = max(entry.size - middle, 0.0) / (2 * old)
        middle = side * (payoff - new * mass)
        assign(entry, middle + window * mass, middle - window * mass, payoff + new * mass, entry.level)


@inlined
def _relax(control: Record, window: float, estimate: float) -> None:
    control.per_jump = min(max(control.per_jump, window / (100 * estimate)), 10 * ROUGH_LOSS)


@inlined
def _search_window(program: Program, job: Record, control: Record, guess: float, estimate: float) -> float:
    """How closely to look around an estimate that has left its guess. Relaxes the accuracy to suit."""
    move = min(abs(estimate - guess), estimate)
    window = max(SEARCH_GAIN * move, allowed_error(program, job, estimate) / 4)
    _relax(control, window, estimate)
    return min(window, estimate)


@inlined
def _at_start(
    operator: Operator, program: Program, scratch: Scratch, message: Message, job: Record
) -> Record:
    """The entry that decides the sign. Of free starts, the least for its size says most about the root."""
    if job.origin != ANY_STATE:
        return at_origin(operator, program, scratch, message, job)
    best, least = 0, math.inf
    for state in range(program.states):
        entry = message[state]
        ratio = entry.low / entry.size - (1.0 if entry.low < 0 else 0.0)  # the ratio alone may underflow
        if ratio < least:
            best, least = state, ratio
    return message[best]


@kernel
def _probe(
    operator: Operator,
    program: Program,
    scratch: Scratch,
    messages: Messages,
    job: Record,
    side: float,
    outer: float,
    inner: float,
    bracket: tuple[float, float],
) -> tuple[bool, bool, float]:
    """Try to prove G(outer) >= 0 and G(inner) < 0 in one sweep, and estimate the root.

    Once either is known to fail, the sweep `is_guessing`: it proves nothing, and only improves the estimate.
    """
    message, control = messages.current, operator.control[0]
    branch(messages, program.states, job.width, side, outer, inner)
    centre = (outer + inner) / 2
    # A box with a memory cannot tell a sure event from an all but sure one, but then one end is enough.
    outer_suffices = job.boxed > 0 and is_narrow(program, job, outer, bracket[1])
    inner_suffices = job.boxed > 0 and is_narrow(program, job, bracket[0], inner)
    outer_holds = inner_holds = False
    for step in range(job.boxed + job.past - job.first):
        is_plain = step >= job.boxed
        if step == job.boxed:
            sweep(operator, program, scratch, message, job.earlier, job.earlier_end - job.boxed)
        index = job.past + job.boxed - 1 - step if is_plain else job.earlier_end - 1 - step
        width = program.states if is_plain else job.width
        box = program.box_ends[box_span(program, program.stages[index].box, width)]
        low_sign = settled_sign(box, message, False, is_plain)
        high_sign = settled_sign(box, message, True, is_plain)
        if not control.is_guessing:
            outer_holds, inner_holds = outer_holds or low_sign > 0, inner_holds or high_sign < 0
        # Opposite signs: the root is in the window, or errors have filled it. Like signs: it is outside.
        is_done = (outer_holds and inner_holds) or low_sign * high_sign < 0 or control.stop != 0
        is_done |= (outer_holds and outer_suffices) or (inner_holds and inner_suffices)
        if is_done or low_sign * high_sign > 0:
            middle, size = box_average(box, message)
            estimate = _newton(middle, size, side, centre)
            if is_done or math.isnan(estimate):
                return outer_holds, inner_holds, estimate
            window = _search_window(program, job, control, (outer + inner) / 2, estimate)
            _recentre(message, width, side, centre, estimate, window)
            centre = estimate
            control.is_guessing = True
        sweep(operator, program, scratch, message, index, index + 1)
    if job.past == job.first:
        sweep(operator, program, scratch, message, job.earlier, job.earlier_end - job.boxed)
    if job.origin == UNKNOWN_PAST:
        return outer_holds, inner_holds, math.nan
    entry = _at_start(operator, program, scratch, message, job)
    if not control.is_guessing:
        outer_holds, inner_holds = outer_holds or entry.low >= 0, inner_holds or entry.high < 0
    return outer_holds, inner_holds, _newton((entry.low + entry.high) / 2, entry.size, side, centre)


@kernel
def _payoff_range(program: Program, messages: Messages, job: Record, side: float) -> tuple[float, float]:
    """The first bracket: the payoff's extremes over the states that are possible at the query's time."""
    least, most = math.inf, -math.inf
    first, end = (job.origin, job.origin + 1) if job.origin >= 0 else (0, job.width)
    number = program.stages[job.past - 1].box if job.past > job.first else job.initial_box
    box = program.box_ends[box_span(program, number, program.states)]
    for state in range(first, end):
        ruled_out = job.earlier == job.earlier_end and job.origin < 0 and box[state, MOST] == 0
        if (
            not ruled_out
            and messages.later[1, state if state < program.states else state % program.states].size > 0
        ):
            low, high = _payoff(messages, state, side)
            least, most = min(least, low), max(most, high)
    return min(max(side * least, 0.0), 1.0), min(max(side * most, 0.0), 1.0)


@inlined
def _middle(program: Program, job: Record, outer: float, inner: float) -> float:
    """Small values are wanted to a relative error, so a wide bracket of those is halved on a log scale."""
    least, most = max(min(outer, inner), allowed_error(program, job, 0.0) / 4), max(outer, inner)
    return math.sqrt(least * most) if 64 * least < most < SMALL_PART else (outer + inner) / 2


@inlined
def _window(side: float, guess: float, half: float, outer: float, inner: float) -> tuple[float, float]:
    """Two points about the guess and inside the bracket, so that what is proved of either narrows it."""
    near = side * max(side * outer, min(side * guess - half, side * inner - 2 * half))
    far = min(max(near + side * 2 * half, 0.0), 1.0)
    return (near + far) / 2 if near == outer else near, far


@inlined
def _next_guess(guess: Guess, estimate: float, middle: float, half: float, inner_holds: bool) -> Guess:
    """Newton's estimate while those converge, and otherwise the bracket's middle."""
    move = abs(estimate - guess.mu)
    if half / 2 < move < CONTRACTION * guess.last_move:
        return Guess(estimate, move, REPEATS)
    if guess.repeats > 0 and not (inner_holds and move > half):
        # The rates that are best just outside the root may say nothing about the inside.
        return Guess(guess.mu, guess.last_move, guess.repeats - 1)
    return Guess(middle, math.inf, 0)


@kernel
def bracket_root(
    operator: Operator,
    program: Program,
    scratch: Scratch,
    messages: Messages,
    job: Record,
    side: float,
    persist: bool,
) -> tuple[float, float]:
    """A proved bracket (outer, inner). If the sweeps are too inaccurate, stop unless told to `persist`."""
    control = operator.control[0]
    per_jump = control.per_jump
    outer, inner = _payoff_range(program, messages, job, side)
    guess = Guess((outer + inner) / 2, math.inf, 0)
    widening = 1.0
    move = 1.0
    usual = control.probes if job.past + job.boxed - job.first >= LONG_PAST else 0
    control.probes = 0
    for probe in range(MOST_PROBES):
        half = WINDOW * widening * allowed_error(program, job, guess.mu)
        fills_bracket = widening > 1 and 2.5 * half > abs(inner - outer)  # at most a fifth is left to gain
        if is_narrow(program, job, outer, inner) or fills_bracket or control.stop:
            break
        control.probes += 1
        # A search is much like the one before it, and only its last probe has to prove anything.
        is_guessing = probe < usual - 2 and USUAL_MISS * move > half
        reach = max(half, SEARCH_GAIN**2 * min(move, guess.mu)) if is_guessing and probe > 0 else half
        # An estimate is the value of one process, so it errs on the inner side.
        outwards = min(USUAL_MISS * move, OUTWARDS * half) if usual > 3 and probe > 1 else 0.0
        near, far = _window(side, guess.mu - side * outwards, reach, outer, inner)
        is_rough = probe == 0 and job.past + job.boxed > job.first + 1 and per_jump < ROUGH_LOSS
        control.per_jump = ROUGH_LOSS if is_rough else per_jump
        if reach > half:
            _relax(control, reach, guess.mu)
        control.is_guessing = is_guessing
        near_holds, far_holds, estimate = _probe(
            operator, program, scratch, messages, job, side, near, far, (outer, inner)
        )
        control.is_guessing = False
        outer, inner = near if near_holds else outer, far if far_holds else inner
        if not (near_holds or far_holds or is_rough or is_guessing):
            if not persist:
                break
            widening *= 4
        if not math.isnan(estimate):
            estimate = min(max(estimate, min(outer, inner)), max(outer, inner))
        move = 0.0 if math.isnan(estimate) else abs(estimate - guess.mu)
        guess = _next_guess(guess, estimate, _middle(program, job, outer, inner), half, far_holds)
        if probe == 0:
            guess = Guess(guess.mu, math.inf, guess.repeats)
    control.per_jump = per_jump
    return outer, inner
