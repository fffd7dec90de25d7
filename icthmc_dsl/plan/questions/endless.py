"""Totals over all time that no ledger can count: undiscounted ones, and those of amounts on jumps."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import horizons
from icthmc_dsl.horizon import (
    Decided,
    Enclosure,
    Extremes,
    GainsAndLosses,
    end_components,
    lasting_sign,
    least_total,
    over_tail,
    totals_until,
    within_stays,
)
from icthmc_dsl.horizon.structure import TRANSIENT, jumps_to
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.products import on_ledger_edges, with_ledger
from icthmc_dsl.model.chain.reachability import stopped
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.placing import place
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.questions.batching import Group, batched
from icthmc_dsl.plan.questions.escape import keep_clear, possible_after
from icthmc_dsl.plan.questions.ledger import PAID, Ledger, discounted_lengths, ending_rates, preferred_sign
from icthmc_dsl.plan.readout import set_total
from icthmc_dsl.plan.tape import LOWER, UPPER, Equations


def lower(
    builder: TapeBuilder, portion: Portion, reward: Function, ending: Bools | None, span: Span
) -> Iterator[Portion]:
    """The total of `reward` until the chain is in `ending`, for cases with one discount."""

    def apart(rest: Portion) -> Iterator[Portion]:
        for part in rest.split(rest.windows.ending):
            yield from _with_one_ending(builder, part, reward, ending, span)

    is_suited = (portion.windows.settled_at <= portion.begin) & (portion.discount == 0)
    return batched(builder, portion, partial(_together, reward, ending), apart, is_suited, ending)


def _together(reward: Function, ending: Bools | None, group: Group) -> Iterator[Portion]:
    """Nothing for a total that goes on for ever, or has both signs."""
    rows = group.rates[0]
    is_lasting = group.classes != TRANSIENT
    pays = reward.states != 0
    if reward.edges is not None:
        pays[rows.source[(reward.edges != 0) & (rows.upper > 0)]] = True
    if reward.amounts.min() < 0 or (ending is None and pays[is_lasting].any()):
        return
    lost = np.isfinite(jumps_to(rows, np.zeros_like(pays) if ending is None else is_lasting & ~ending))
    part, ends, which = group.solved(group.totals(reward, ~is_lasting & ~lost))
    if len(part):
        _place(group.builder, part, np.maximum(ends, 0), which)
        total = Enclosure(*np.where(lost, np.inf, ends[:2, 0]))  # the regimes agree on what is infinite
        yield from _minding_infinities(group.builder, part, total, total, True)


def _with_one_ending(
    builder: TapeBuilder, portion: Portion, reward: Function, ending: Bools | None, span: Span
) -> Iterator[Portion]:
    sign, (least, most) = _after_settling(builder, portion, reward, ending, span)
    portion.scales["sign"] = sign
    # Infinite entries get any value: no job lets a process reach them, or else that end is set aside.
    ends = np.nan_to_num([*least, *most], posinf=0.0, neginf=0.0)
    ends[1] = np.where(least.high == np.inf, ends[0], ends[1])
    ledger = Ledger(builder, reward.times(sign), span, ending)
    unsettled = np.maximum(portion.windows.settled_at - portion.begin, 0)
    for part in portion.split(np.where(unsettled > 0, ending_rates(unsettled, 0.0), 0)):
        if part.windows.settled_at[0] > part.begin[0]:
            _place_with_changes(builder, part, ends, ledger)
        else:
            _place(builder, part, ends[:, None])
        yield from _minding_infinities(builder, part, least, most, ledger.reward.amounts.min() >= 0)


def _minding_infinities(
    builder: TapeBuilder, portion: Portion, least: Enclosure, most: Enclosure, is_non_negative: bool
) -> Iterator[Portion]:
    if np.isfinite([*least, *most]).all():
        yield portion
        return
    for alike in _with_like_signs(builder, portion):
        job = alike.jobs[0]
        ahead = builder.stages_between(job["ahead"], job["ahead_end"])
        possible = possible_after(builder, ahead, builder.possible_before(job, int(job["end"])))
        yield from _with_infinities(builder, alike, possible, least, most, is_non_negative)


def range_in_tail(
    builder: TapeBuilder, portion: Portion, reward: Function, ending: Bools | None, span: Span
) -> tuple[Floats, Floats]:
    """The least and the greatest total from each state, once the cases are in their tail."""
    if portion.discount[0] and reward.edges is None:
        reward = Function(reward.states, np.zeros(len(builder.problem.rates.target)))
    sign, (least, most) = _after_settling(builder, portion, reward, ending, span)
    return (least.low, most.high) if sign > 0 else (-most.high, -least.low)


def _after_settling(
    builder: TapeBuilder, portion: Portion, reward: Function, ending: Bools | None, span: Span
) -> tuple[float, Extremes]:
    """A sign, and that sign times the total from each state."""

    tail = portion.windows.tail
    rates = tail.whole if tail else builder.problem.rates[portion.windows.final_regime[0]]
    discount = float(portion.discount[0])
    sign = 1.0 if ending is not None else preferred_sign(reward)

    def counted(rows: Rows) -> Rows:
        if discount:
            return with_ledger(Regimes.of(rows), np.zeros(size), discount)[0]
        return rows if ending is None else stopped(rows, ending)

    def extremes(decided: Decided) -> Extremes:
        if ending is not None:
            return totals_until(decided, reward, ending, builder.preconditioner)
        own = components if decided is whole else end_components(decided.rows)

        def least(side: float) -> Enclosure:
            return least_total(decided.rows, own, *decided.costs(reward.times(side)), builder.preconditioner)

        found = least(sign)
        return found, found if decided.rows.is_precise else least(-sign).negated()

    def solve() -> Extremes:
        if not tail:
            return extremes(whole)
        per_jump = 0.0 if reward.edges is None else np.abs(reward.edges).max(initial=0)
        own = tail.changed(counted)
        found = over_tail(own, extremes, per_jump)
        if own.stays and reward.edges is None:
            return within_stays(found, own.stays, sign * reward.states, ending)
        return found

    size = rates.size
    whole = Decided.of(rates := counted(rates))
    if discount:
        assert reward.edges is not None
        reward = Function(np.append(reward.states, 0 * PAID), on_ledger_edges(rates, reward.edges))
    try:
        if ending is None:
            components = end_components(whole.rows)
            # Negating a total that can only be -inf leaves one case to handle.
            sign = lasting_sign(whole.rows, components, *whole.costs(reward)) or sign
        nothing = Enclosure(np.zeros(size), np.zeros(size))
        least, most = builder.solved(Equations.of(rates), solve, (nothing, nothing))
    except GainsAndLosses:
        refusal = horizons.total_of_both_signs if ending is None else horizons.total_until_of_both_signs
        raise ModelError(refusal(span)) from None
    return sign, (Enclosure(*(end[:size] for end in least)), Enclosure(*(end[:size] for end in most)))


def _place(builder: TapeBuilder, portion: Portion, ends: Floats, which: Ints | int = 0) -> None:
    """The rates are settled when the total begins, so it is a function of the state then."""
    set_total_payoff(builder, portion, ends, which)
    place(builder, portion, portion.times[:, :1], [builder.plain])


def set_total_payoff(builder: TapeBuilder, portion: Portion, ends: Floats, which: Ints | int) -> None:
    """From the four PAYOFF_ENDS x payoffs x states, in the user's units. Each case has one of the payoffs."""
    bottom = ends.min(axis=(0, 2))
    top = ends.max(axis=(0, 2))
    width = top - bottom
    scaled = (ends - bottom[:, None]) / np.where(width == 0, 1.0, width)[:, None]
    portion.jobs["payoff"] = builder.add_payoffs(scaled)[which]
    set_total(portion.jobs, portion.scales, bottom[which], width[which], top[which])


def _place_with_changes(builder: TapeBuilder, portion: Portion, ends: Floats, ledger: Ledger) -> None:
    """A ledger counts until the rates settle, and the rest is a function of the state then."""
    marks = np.column_stack([portion.begin, portion.windows.settled_at])
    length = marks[:, 1] - marks[:, 0]
    discount = float(portion.discount[0])
    rate = ledger.rate(length, discount)
    # Ranges that hold 0 keep the two parts of each offset from cancelling.
    least, most = min(ledger.reward_range[0], 0), max(ledger.reward_range[1], 0)
    bottom, top = ends.min(initial=0), ends.max(initial=0)
    scale = ledger.scale(max(most - least, (top - bottom) * rate))
    # What the discount ends has a total of 0 from then on.
    ended = np.maximum(PAID, -bottom * rate / scale) if discount else PAID
    portion.jobs["payoff"] = builder.add_payoff(
        *(np.append((end - bottom) * rate / scale, ended) for end in ends)
    )
    weight = discounted_lengths(length, discount)
    set_total(portion.jobs, portion.scales, least * weight + bottom, scale / rate, most * weight + top)
    place(builder, portion, marks, [builder.plain, ledger.leg(least, scale, rate, discount)])


def _with_like_signs(builder: TapeBuilder, portion: Portion) -> Iterator[Portion]:
    """The cases that have the same possible states by the time that the rates settle."""
    windows, jobs = portion.windows, portion.jobs
    problem = builder.problem
    supports = np.append(builder.possibility.support, 0)
    support = np.where(windows.end > windows.first, supports[windows.end - 1], jobs["initial_box"])
    is_later = portion.begin > windows.time_before(windows.end)
    goes_its_own_way = windows.ahead is not None and bool(problem.actions or problem.rates.alike.any())
    return portion.split(support, jobs["origin"], is_later, np.arange(len(portion)) * goes_its_own_way)


def _with_infinities(
    builder: TapeBuilder,
    portion: Portion,
    possible: Bools,
    least: Enclosure,
    most: Enclosure,
    is_non_negative: bool,
) -> Iterator[Portion]:
    is_infinite = least.low == np.inf
    if (most.low[possible] == np.inf).any():
        portion.jobs["skipped"] |= UPPER
        portion.scales["upper_inner"] = portion.scales["upper"] = np.inf
    elif not np.isfinite([end[possible] for end in most]).all():
        portion.jobs["skipped"] |= UPPER
        portion.scales["upper_inner"], portion.scales["upper"] = -np.inf, np.inf
    if (least.high[possible & ~is_infinite] == np.inf).any():
        portion.scales["lower_inner"] = np.inf
    if (least.high[possible] == -np.inf).any() and not is_infinite[possible].any():
        _settle_lower(portion, -np.inf, -np.inf)
    elif not np.isfinite(least.low[possible & ~is_infinite]).all():
        _settle_lower(portion, 0.0 if is_non_negative else -np.inf, np.inf)
    elif is_infinite[possible].all():
        _settle_lower(portion, np.inf, np.inf)
    elif is_infinite[possible].any():
        for case in portion.split(np.arange(len(portion))):
            if (is_clear := keep_clear(builder, case, is_infinite)) is None:
                _settle_lower(case, case.scales["least"][0], np.inf)
            elif not is_clear:
                _settle_lower(case, np.inf, np.inf)
            yield case
        return
    yield portion


def _settle_lower(portion: Portion, outer: float, inner: float) -> None:
    portion.jobs["skipped"] |= LOWER
    portion.scales["lower"], portion.scales["lower_inner"] = outer, inner
