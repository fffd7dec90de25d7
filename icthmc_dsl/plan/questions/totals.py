"""Accumulated rewards and waiting times. Both begin at or after the last observation used."""

from collections.abc import Iterator

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.cases import Total, Wait
from icthmc_dsl.model.products import with_ledger
from icthmc_dsl.plan.draft import Draft
from icthmc_dsl.plan.placing import Leg, place, plain_leg
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.readout import set_total

UNNOTICED = 1e-13  # a discount over the whole window that the margins cover


def lower_total(draft: Draft, asked: Total, portion: Portion) -> Iterator[Portion]:
    start, end, discount = portion.times.T
    keys = discount, _ending_rates(end - start, discount), np.isinf(end)
    for part in portion.split(*keys, draft.regime_after(portion.evidence) * np.isinf(end)):
        if np.isinf(part.times[0, 1]) and part.times[0, 2] == 0:
            from icthmc_dsl.plan.questions import endless  # scipy is slow to import

            yield from endless.lower(draft, part, asked.reward, None, asked.span)
        else:
            yield _through_ledger(draft, asked.reward, part)


def lower_wait(draft: Draft, asked: Wait, portion: Portion) -> Iterator[Portion]:
    from icthmc_dsl.plan.questions import endless

    for part in portion.split(draft.regime_after(portion.evidence)):
        yield from endless.lower(draft, part, np.where(asked.target, 0.0, 1.0), asked.target, asked.span)


def _ending_rates(length: Floats, discount: Floats) -> Floats:
    """Windows of like length share a rate, and so a chain, whichever other cases are run with them."""
    rounded_up = np.ldexp(1.0, np.maximum(-(-np.frexp(length)[1] // 16) * 16, -800))
    return np.where(np.isinf(length), discount, np.maximum(discount, UNNOTICED / rounded_up))


def _through_ledger(draft: Draft, reward: Floats, portion: Portion) -> Portion:
    """The total is the chance of ending in `paid`, on a chain that ends at the rate of discount."""
    length, discount = portion.times[:, 1] - portion.times[:, 0], float(portion.times[0, 2])
    rate = float(_ending_rates(length[:1], portion.times[:1, 2])[0])
    least, most = reward.min(), reward.max()
    scaled = (reward - least) / ((most - least) or 1.0)
    sheet = draft.add_family(
        (scaled.tobytes(), rate), lambda: with_ledger(draft.timeline.regimes, scaled, rate)
    )
    paid = np.append(np.zeros(len(reward)), [1.0, 0.0])
    if np.isinf(length[0]):
        rows = draft.sheet_rows(sheet + draft.regime_after(portion.evidence)[0])
        portion.jobs["payoff"] = draft.add_final_payoff(rows, paid)
        place(draft, portion, portion.times[:, :1], [plain_leg(draft)])
    else:
        portion.jobs["payoff"] = draft.add_payoff(paid, paid, paid, paid)
        place(draft, portion, portion.times[:, :2], [plain_leg(draft), Leg(sheet, len(paid))])
    weight = (
        length
        if rate > discount and discount * length.max() < 1e-17
        else -np.expm1(-discount * length) / discount
    )
    set_total(portion.jobs, portion.scales, least * weight, (most - least) / rate, most * weight)
    return portion
