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
from icthmc_dsl.plan.batch import Batch
from icthmc_dsl.plan.draft import Draft
from icthmc_dsl.plan.placing import place, plain_leg
from icthmc_dsl.plan.questions.escape import keep_clear
from icthmc_dsl.plan.readout import set_total
from icthmc_dsl.plan.tape import LOWER, UPPER


def lower(draft: Draft, batch: Batch, reward: Floats, ending: Bools | None, span: Span) -> Iterator[Batch]:
    """The total of `reward` until the chain is in `ending`, for cases with one regime."""
    rows = draft.timeline.regimes[draft.regime_after(batch.evidence)[0]]
    counted = rows if ending is None else stopped(rows, ending)
    components = end_components(counted)
    lasting = reward[components != TRANSIENT]
    if lasting.min() < 0 < lasting.max():
        raise ModelError(horizons.total_of_both_signs(span))
    # Negating a total that can only be -inf leaves one case to handle.
    batch.scales["sign"] = sign = -1.0 if lasting.min() < 0 else 1.0
    least = least_total(counted, components, sign * reward)
    most = least_total(counted, components, -sign * reward).negated()
    _set_payoff(draft, batch, least, most)
    place(draft, batch, batch.times[:, :1], [plain_leg(draft)])
    is_later = batch.jobs["ahead"] < batch.jobs["ahead_end"]
    support = np.where(
        batch.evidence.end > batch.evidence.first, draft.step_supports[batch.evidence.end - 1], -1
    )
    for part in batch.split(support, batch.jobs["origin"], is_later):
        possible = _possible_at_start(draft, part, rows)
        yield from _with_infinities(draft, part, possible, least, most, (sign * reward).min() >= 0)


def _set_payoff(draft: Draft, batch: Batch, least: Enclosure, most: Enclosure) -> None:
    """Infinite entries get any value: no job lets a process reach them."""
    ends = np.nan_to_num([*least, *most], posinf=0.0, neginf=0.0)
    bottom, top = ends.min(), ends.max()
    batch.jobs["payoff"] = draft.add_payoff(*(ends - bottom) / ((top - bottom) or 1.0))
    set_total(batch.jobs, batch.scales, np.full(len(batch), bottom), top - bottom, np.full(len(batch), top))


def _possible_at_start(draft: Draft, batch: Batch, rows: Rows) -> Bools:
    """The states possible when the total begins, which are the same for the whole batch."""
    job = batch.jobs[0]
    states = draft.possible_before(job, int(job["end"]))
    return can_reach(rows, states) if job["ahead"] < job["ahead_end"] else states


def _with_infinities(
    draft: Draft, batch: Batch, possible: Bools, least: Enclosure, most: Enclosure, is_non_negative: bool
) -> Iterator[Batch]:
    is_infinite = least.low == np.inf
    if (most.low[possible] == np.inf).any():
        batch.jobs["skipped"] |= UPPER
        batch.scales["upper_inner"] = batch.scales["upper"] = np.inf
    elif not np.isfinite([end[possible] for end in most]).all():
        batch.jobs["skipped"] |= UPPER
        batch.scales["upper_inner"], batch.scales["upper"] = -np.inf, np.inf
    if not np.isfinite([end[possible & ~is_infinite] for end in least]).all():
        _settle_lower(batch, 0.0 if is_non_negative else -np.inf, np.inf)
    elif is_infinite[possible].all():
        _settle_lower(batch, np.inf, np.inf)
    elif is_infinite[possible].any():
        for case in batch.split(np.arange(len(batch))):
            if (is_clear := keep_clear(draft, case, is_infinite)) is None:
                _settle_lower(case, least.low[possible].min(), np.inf)
            elif not is_clear:
                _settle_lower(case, np.inf, np.inf)
            yield case
        return
    yield batch


def _settle_lower(batch: Batch, outer: float, inner: float) -> None:
    batch.jobs["skipped"] |= LOWER
    batch.scales["lower"], batch.scales["lower_inner"] = outer, inner
