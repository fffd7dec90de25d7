"""Accumulated rewards and waiting times. Both begin at or after the last observation used."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from icthmc_dsl.model.chain.products import with_ledger
from icthmc_dsl.model.queries.questions import Total, Wait
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.placing import place
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.questions.final import add_final_payoff
from icthmc_dsl.plan.questions.ledger import PAID, Ledger, discounted_lengths, ending_rates, preferred_sign
from icthmc_dsl.plan.readout import set_total


def lower_total(builder: TapeBuilder, asked: Total, portion: Portion) -> Iterator[Portion]:
    is_endless = np.isinf(portion.end)
    pays_on_jumps = asked.reward.edges is not None
    rates = ending_rates(portion.end - portion.begin, 0.0 if pays_on_jumps else portion.discount)
    for part in portion.split(portion.discount, rates, is_endless):
        if np.isfinite(part.end[0]):
            yield _through_ledger(builder, asked, part)
        elif part.discount[0] == 0 or pays_on_jumps:
            from icthmc_dsl.plan.questions import endless  # scipy is slow to import

            yield from endless.lower(builder, part, asked.reward, None, asked.span)
        else:
            yield from (_through_ledger(builder, asked, each) for each in part.split(part.windows.ending))


def lower_wait(builder: TapeBuilder, asked: Wait, portion: Portion) -> Iterator[Portion]:
    from icthmc_dsl.plan.questions import endless

    reward = asked.counted(builder.problem.rates.source)
    yield from endless.lower(builder, portion, reward, asked.target, asked.span)


def _through_ledger(builder: TapeBuilder, asked: Total, portion: Portion) -> Portion:
    length = portion.end - portion.begin
    discount = float(portion.discount[0])
    portion.scales["sign"] = sign = preferred_sign(asked.reward)
    ledger = Ledger(builder, asked.reward.times(sign), asked.span)
    rate = ledger.rate(length, discount)
    least, most = ledger.reward_range
    scale = ledger.scale(most - least)
    paid = np.append(np.zeros(len(builder.problem.states)), PAID)
    marks = portion.times.copy()
    if np.isinf(length[0]):
        counting = partial(with_ledger, reward=(ledger.reward.states - least) / scale, rate=rate)
        portion.jobs["payoff"] = add_final_payoff(builder, portion.windows, counting, paid)
        marks[:, 1] = np.maximum(marks[:, 0], portion.windows.settled_at)
    else:
        portion.jobs["payoff"] = builder.add_payoff(paid, paid, paid, paid)
    place(builder, portion, marks, [builder.plain, ledger.leg(least, scale, rate, discount)])
    weight = discounted_lengths(length, discount)
    set_total(portion.jobs, portion.scales, least * weight, (most > least) * scale / rate, most * weight)
    return portion
