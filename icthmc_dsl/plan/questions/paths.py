"""Events over several times and windows, on the chain with a memory."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import horizons
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.products import sparing, with_memory
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.queries import events
from icthmc_dsl.model.queries.questions import Event
from icthmc_dsl.plan.builder import Leg, TapeBuilder
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.questions.final import add_final_payoff
from icthmc_dsl.plan.sharing import place_sharing
from icthmc_dsl.plan.tape import LOWER, UPPER


class Alike(NamedTuple):
    portion: Portion
    marks: Floats
    legs: list[Leg]
    truth: Floats  # of the event, in each state of the last leg
    last_chain: Callable[[Regimes], Regimes] | None  # builds that leg's chain, if a window never closes


def lower(builder: TapeBuilder, asked: Event, portion: Portion) -> Iterator[Portion]:
    portion.jobs["keeps_digits"] = True
    portion.jobs["unit"] = asked.unit
    portion.jobs["skipped"] = {None: 0, "lower": UPPER, "upper": LOWER}[asked.only]
    for part, marks, legs, truth, last_chain in alike(builder, asked, portion):
        if last_chain:
            part.jobs["payoff"] = add_final_payoff(builder, part.windows, last_chain, truth)
        else:
            part.jobs["payoff"] = builder.add_payoff(truth, truth, truth, truth)
        yield from place_sharing(builder, part, marks, legs)


def alike(builder: TapeBuilder, asked: Event, portion: Portion) -> Iterator[Alike]:
    """Cases whose times come in the same order share their chains."""
    is_endless = np.isinf(portion.times.max(axis=1))
    is_ahead = portion.times.min(axis=1) >= portion.windows.time_before(portion.windows.end)
    ending = portion.windows.ending * is_endless
    for part in portion.split(_ranks(portion.times), is_endless, ending, is_ahead):
        ranks = _ranks(part.times[:1])[0]
        marks = part.times[:, np.unique(ranks, return_index=True)[1]]
        if endless := np.isinf(marks[0, -1]):
            # Past the last finite time and the last point, only the chain is left.
            marks[:, -1] = np.maximum(marks[:, -2], part.windows.settled_at)
            ranks[ranks == ranks.max()] += 1
        is_negated = isinstance(asked.formula, events.Not)
        visit = asked.formula.operand if isinstance(asked.formula, events.Not) else asked.formula
        follows_readings = marks[0, 0] >= part.windows.time_before(part.windows.end)[0]
        if isinstance(visit, events.Visit) and marks.shape[1] == 2 and follows_readings:
            # No reading needs the path once the visit is decided, so the chain can stop there.
            legs = [builder.plain, _stopped_leg(builder, visit.decisive)]
            truth = visit.states ^ is_negated
            last_chain = partial(Regimes.stopped, states=visit.decisive)
        else:
            segments, truth = _segments(builder, asked, ranks, marks.shape[1])
            legs = [_leg(builder, segment) for segment in segments]
            last_chain = partial(with_memory, on_entering=segments[-1].on_entering)
        yield Alike(part, marks, legs, truth.ravel().astype(np.float64), last_chain if endless else None)


def _ranks(times: Floats) -> Ints:
    """Each time's place among the distinct times of its case."""
    order = np.argsort(times, axis=1)
    ordered = np.take_along_axis(times, order, axis=1)
    ranks = np.zeros(times.shape, dtype=np.int64)
    np.put_along_axis(ranks, order[:, 1:], np.cumsum(ordered[:, 1:] > ordered[:, :-1], axis=1), axis=1)
    return ranks


def _segments(
    builder: TapeBuilder, asked: Event, ranks: Ints, count: int
) -> tuple[list[events.Segment], np.ndarray]:
    size = max(len(builder.problem.states), builder.problem.rates.upper.size)
    most = min(events.MOST_MEMORIES, max(horizons.MOST_PRODUCT_EDGES // size, 2))
    try:
        return events.segments(asked.formula, ranks.tolist(), count, len(builder.problem.states), most)
    except events.TooManyMemories:
        raise ModelError(horizons.event_too_intricate(asked.span, most)) from None


def _stopped_leg(builder: TapeBuilder, states: Bools) -> Leg:
    key = "stopped", states.tobytes()
    first_rate_set = builder.add_family(key, lambda: builder.problem.rates.stopped(states))
    first_action = builder.add_actions(key, partial(sparing, states=states))
    return Leg(first_rate_set, len(states), first_action=first_action)


def _leg(builder: TapeBuilder, segment: events.Segment) -> Leg:
    memories, states = segment.on_entering.shape
    leg = builder.plain
    if memories > 1:
        key = segment.on_entering.tobytes()
        leg = builder.add_leg(key, lambda rates: with_memory(rates, segment.on_entering))
    if segment.at_mark is None:
        return leg
    return leg._replace(
        relabel=builder.relabellings.add((segment.at_mark * states + np.arange(states)).ravel())
    )
