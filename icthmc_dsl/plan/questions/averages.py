"""Long-run averages. Once the rates have settled, each is a function of the state."""

from collections.abc import Iterator

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.horizon import Enclosure, end_components, least_average
from icthmc_dsl.horizon.average import AllowedWidth
from icthmc_dsl.horizon.linear import FEW_STATES
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.model.queries.questions import SMALL_PART, SMALLEST_ERROR, Average
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.placing import place
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.questions.batching import Group, batched
from icthmc_dsl.plan.questions.endless import set_total_payoff
from icthmc_dsl.plan.tape import Equations

SOLVER_PART = 0.3  # of the error allowed; the rest is for the job that takes the average as its payoff
FINEST_ERROR = 1e-200  # in place of SMALLEST_ERROR, on a chain so small that more digits cost little


def lower(builder: TapeBuilder, asked: Average, portion: Portion, span: Span) -> Iterator[Portion]:
    function = asked.function
    allowed = _allowed_width(builder, function)
    _check_size(builder.problem.rates.upper[np.unique(portion.windows.final_regime)], function, span)

    def placed(part: Portion, ends: Floats, which: Ints | int) -> Portion:
        if asked.is_share:
            part.jobs["keeps_digits"] = True
            part.jobs["unit"] = 1.0
            part.jobs["payoff"] = builder.add_payoffs(ends.clip(0, 1))[which]
        else:
            set_total_payoff(builder, part, ends, which)
            part.jobs["keeps_digits"] &= asked.is_never_negative
        place(builder, part, part.windows.settled_at[:, None], [builder.plain])
        return part

    def together(group: Group) -> Iterator[Portion]:
        if group.has_one_class:
            part, ends, which = group.solved(group.averages(function, allowed))
            if len(part):
                yield placed(part, ends, which)

    def apart(rest: Portion) -> Iterator[Portion]:
        for part in rest.split(rest.windows.final_regime):
            rows = builder.problem.rates[part.windows.final_regime[0]]
            yield placed(part, _extremes(builder, rows, function.states, function.edges, allowed)[:, None], 0)

    return batched(builder, portion, together, apart)


def precise_limit(builder: TapeBuilder, rows: Rows, payoff: Floats) -> Floats | None:
    """One ordinary chain's limit is its average. None for any other, or if that is not found accurately."""
    if not rows.is_precise:
        return None
    allowed = _allowed_width(builder, Function(payoff))
    ends = _extremes(builder, rows, payoff, None, allowed)
    return ends.clip(0, 1) if (ends[1] - ends[0] <= 2 * allowed(ends[0])).all() else None


def _check_size(rates: Floats, function: Function, span: Span) -> None:
    with np.errstate(over="ignore"):
        on_jumps = 0.0 if function.edges is None else rates * np.abs(function.edges)
    if np.max(on_jumps, initial=0) > limits.LARGEST_TOTAL:
        raise ModelError(limits.average_too_large(span))


def _extremes(
    builder: TapeBuilder, rows: Rows, cost: Floats, amounts: Floats | None, allowed: AllowedWidth
) -> Floats:
    """The four PAYOFF_ENDS."""

    def least(components: Ints, sign: int) -> Enclosure:
        signed = None if amounts is None else sign * amounts
        return least_average(rows, components, sign * cost, signed, allowed, builder.preconditioner)

    def solve() -> Floats:
        components = end_components(rows)
        lower = least(components, 1)
        return np.array([*lower, *(lower if rows.is_precise else least(components, -1).negated())])

    return builder.solved(Equations.of(rows), solve, np.zeros((4, rows.size)))


def _allowed_width(builder: TapeBuilder, function: Function) -> AllowedWidth:
    amounts = function.amounts
    is_small = len(builder.problem.states) <= FEW_STATES
    smallest = FINEST_ERROR if is_small else SMALLEST_ERROR * min(np.abs(amounts).max(), 1)
    if amounts.min() < 0:
        smallest = np.inf

    def allowed(sizes: Floats) -> Floats:
        absolute = builder.tolerance * np.maximum(sizes, 1)
        return SOLVER_PART * np.minimum(absolute, np.maximum(SMALL_PART * sizes, smallest))

    return allowed
