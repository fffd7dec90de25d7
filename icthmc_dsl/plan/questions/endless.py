"""Undiscounted totals over all time, which may be infinite."""

from collections.abc import Iterator

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import horizons
from icthmc_dsl.horizon import Enclosure, end_components, least_total
from icthmc_dsl.horizon.structure import TRANSIENT
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.reachability import can_reach, stopped
from icthmc_dsl.model.rows import Rows
from icthmc_dsl.plan.draft import Draft
from icthmc_dsl.plan.placing import place, plain_leg
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.questions.escape import keep_clear
from icthmc_dsl.plan.readout import set_total
from icthmc_dsl.plan.tape import LOWER, UPPER


def lower(
    draft: Draft, portion: Portion, reward: Floats, ending: Bools | None, span: Span
) -> Iterator[Portion]:
    """The total of `reward` until the chain is in `ending`, for cases with one regime."""
    rows = draft.timeline.regimes[draft.regime_after(portion.evidence)[0]]
    counted = rows if ending is None else stopped(rows, ending)
    components = end_components(counted)
    lasting = reward[components != TRANSIENT]
    if lasting.min() < 0 < lasting.max():
        raise ModelError(horizons.total_of_both_signs(span))
    # Negating a total that can only be -inf leaves one case to handle.
    portion.scales["sign"] = sign = -1.0 if lasting.min() < 0 else 1.0
    least = least_total(counted, components, sign * reward)
    most = least_total(counted, components, -sign * reward).negated()
    _set_payoff(draft, portion, least, most)
    place(draft, portion, portion.times[:, :1], [plain_leg(draft)])
    is_later = portion.jobs["ahead"] < portion.jobs["ahead_end"]
    support = np.where(
        portion.evidence.end > portion.evidence.first, draft.step_supports[portion.evidence.end - 1], -1
    )
    for part in portion.split(support, portion.jobs["origin"], is_later):
        possible = _possible_at_start(draft, part, rows)
        yield from _with_infinities(draft, part, possible, least, most, (sign * reward).min() >= 0)


def _set_payoff(draft: Draft, portion: Portion, least: Enclosure, most: Enclosure) -> None:
    """Infinite entries get any value: no job lets a process reach them."""
    ends = np.nan_to_num([*least, *most], posinf=0.0, neginf=0.0)
    bottom, top = ends.min(), ends.max()
    portion.jobs["payoff"] = draft.add_payoff(*(ends - bottom) / ((top - bottom) or 1.0))
    set_total(
        portion.jobs, portion.scales, np.full(len(portion), bottom), top - bottom, np.full(len(portion), top)
    )


def _possible_at_start(draft: Draft, portion: Portion, rows: Rows) -> Bools:
    """The states possible when the total begins, which are the same for the whole portion."""
    job = portion.jobs[0]
    states = draft.possible_before(job, int(job["end"]))
    return can_reach(rows, states) if job["ahead"] < job["ahead_end"] else states


def _with_infinities(
    draft: Draft, portion: Portion, possible: Bools, least: Enclosure, most: Enclosure, is_non_negative: bool
) -> Iterator[Portion]:
    is_infinite = least.low == np.inf
    if (most.low[possible] == np.inf).any():
        portion.jobs["skipped"] |= UPPER
        portion.scales["upper_inner"] = portion.scales["upper"] = np.inf
    elif not np.isfinite([end[possible] for end in most]).all():
        portion.jobs["skipped"] |= UPPER
        portion.scales["upper_inner"], portion.scales["upper"] = -np.inf, np.inf
    if not np.isfinite([end[possible & ~is_infinite] for end in least]).all():
        _settle_lower(portion, 0.0 if is_non_negative else -np.inf, np.inf)
    elif is_infinite[possible].all():
        _settle_lower(portion, np.inf, np.inf)
    elif is_infinite[possible].any():
        for case in portion.split(np.arange(len(portion))):
            if (is_clear := keep_clear(draft, case, is_infinite)) is None:
                _settle_lower(case, least.low[possible].min(), np.inf)
            elif not is_clear:
                _settle_lower(case, np.inf, np.inf)
            yield case
        return
    yield portion


def _settle_lower(portion: Portion, outer: float, inner: float) -> None:
    portion.jobs["skipped"] |= LOWER
    portion.scales["lower"], portion.scales["lower_inner"] = outer, inner
