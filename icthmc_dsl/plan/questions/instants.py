"""A function of the state at one time, which may be infinity."""

from collections.abc import Iterator

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import Expectation, Scale
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.placing import place
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.readout import set_range


def lower(builder: TapeBuilder, cases: Cases, portion: Portion) -> Iterator[Portion]:
    asked = [each for each in cases.questions if isinstance(each, Expectation)]
    # Payoffs are scaled to [0, 1], so that an offset costs no digits.
    ends = [each.payoff_range for each in asked]
    is_probability = cases.kind.scale is Scale.PROBABILITY
    portion.jobs["keeps_digits"] = is_probability
    portion.jobs["unit"] = 1.0
    if not is_probability:
        set_range(portion.scales, *np.array(ends)[cases.question[portion.case]].T)
    is_finite = np.isfinite(portion.begin)
    if len(finite := portion.where(is_finite)):
        payoffs = [_add_payoff(builder, each, *both) for each, both in zip(asked, ends, strict=True)]
        finite.jobs["payoff"] = np.array(payoffs)[cases.question[finite.case]]
        place(builder, finite, finite.times, [builder.plain])
        yield finite
    if len(finite) < len(portion):
        endless = portion.where(~is_finite)
        for part in endless.split(cases.question[endless.case]):
            question = cases.question[part.case[0]]
            yield from _limits(builder, asked[question], part, *ends[question])


def _limits(
    builder: TapeBuilder, asked: Expectation, portion: Portion, least: float, most: float
) -> Iterator[Portion]:
    from icthmc_dsl.plan.questions.averages import precise_limit  # scipy is slow to import
    from icthmc_dsl.plan.questions.batching import Group, batched

    def by_flow(regimes: Ints, is_level: bool) -> Ints:
        payoff = _add_payoff(builder, asked, least, most)
        return builder.add_limits(payoff, regimes, asked.is_probability, is_level)

    def placed(part: Portion, payoffs: Ints | int) -> Portion:
        part.jobs["payoff"] = payoffs
        place(builder, part, part.windows.settled_at[:, None], [builder.plain])
        return part

    def together(group: Group) -> Iterator[Portion]:
        if group.has_one_class:
            yield placed(group.portion, by_flow(group.numbers, True)[group.which])

    def apart(rest: Portion) -> Iterator[Portion]:
        for part in rest.split(rest.windows.final_regime):
            regime = part.windows.final_regime[:1]
            ends = None
            if asked.upper_payoff is None:
                rows = builder.problem.rates[regime[0]]
                ends = precise_limit(builder, rows, _scaled(asked.payoff, least, most))
            yield placed(part, by_flow(regime, False) if ends is None else builder.add_payoff(*ends))

    return batched(builder, portion, together, apart)


def _add_payoff(builder: TapeBuilder, asked: Expectation, least: float, most: float) -> int:
    low = _scaled(asked.payoff, least, most)
    high = low if asked.upper_payoff is None else asked.upper_payoff
    builder.has_uncertain_payoff |= high is not low
    return builder.add_payoff(low, low, high, high)


def _scaled(payoff: Floats, least: float, most: float) -> Floats:
    return (payoff / 2 - least / 2) / ((most / 2 - least / 2) or 1.0)
