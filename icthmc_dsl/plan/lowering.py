"""Each question as jobs on the tape."""

from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model import cases as questions
from icthmc_dsl.model.answers import Status
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.cases import Cases
from icthmc_dsl.plan.draft import Draft, Evidence, crossings
from icthmc_dsl.plan.readout import Readout, Scale
from icthmc_dsl.plan.tape import ANY_STATE, EVIDENCE, EXPECTATION, INITIAL_SET, JOB, NONE, UNKNOWN_PAST, Table


@dataclass(frozen=True, eq=False)
class Lowered:
    jobs: Table  # one for each case that is not impossible
    readout: Readout


def lower_query(draft: Draft, cases: Cases) -> Lowered:
    evidence = draft.evidence(cases.subject, cases.until)
    status, impossible_row = _statuses(draft, evidence)
    possible = np.flatnonzero(status != Status.IMPOSSIBLE)
    evidence, question, origin = evidence[possible], cases.question[possible], cases.origin[possible]
    jobs = np.zeros(len(possible), JOB)
    jobs["first"], jobs["end"], jobs["is_partial"] = (
        evidence.first,
        evidence.end,
        status[possible] == Status.PARTIAL,
    )
    usual = UNKNOWN_PAST if draft.cohort.is_excerpt else INITIAL_SET if draft.chain.initial else ANY_STATE
    jobs["origin"] = np.where(origin >= 0, origin, usual)
    expectations = [asked for asked in cases.questions if isinstance(asked, questions.Expectation)]
    if not expectations:
        jobs["kind"], jobs["past"], jobs["future"] = EVIDENCE, evidence.end, evidence.end
        return Lowered(jobs, Readout(status, impossible_row, possible, None))
    scale = _set_payoffs(draft, jobs, expectations, question)
    _place_at(draft, jobs, evidence, cases.times[possible, 0])
    return Lowered(jobs, Readout(status, impossible_row, possible, scale))


def _statuses(draft: Draft, evidence: Evidence) -> tuple[Ints, Ints]:
    count, possibility = evidence.end - evidence.first, draft.possibility
    possible = possibility.possible_count[evidence.track]
    status = np.where(
        count > possibility.certain_count[evidence.track], Status.PARTIAL.value, Status.OK.value
    )
    status[count > possible] = Status.IMPOSSIBLE
    return status, np.where(count > possible, draft.cohort.offsets[evidence.subject] + possible, NONE)


def _set_payoffs(draft: Draft, jobs: Table, asked: list[questions.Expectation], question: Ints) -> Scale:
    """Payoffs are scaled to [0, 1], so that an offset costs no digits."""
    ends = [(0.0, 1.0) if each.is_probability else (each.payoff.min(), each.payoff.max()) for each in asked]
    places = [
        draft.add_payoff((each.payoff / 2 - least / 2) / ((most / 2 - least / 2) or 1.0))
        for each, (least, most) in zip(asked, ends, strict=True)
    ]
    jobs["kind"], jobs["payoff"] = EXPECTATION, np.array(places)[question]
    jobs["is_probability"] = asked[0].is_probability
    least, most = np.array(ends)[question].T
    return Scale(least, most)


def _place_at(draft: Draft, jobs: Table, evidence: Evidence, time: Floats) -> None:
    """Put the query's time among the observations: after them, on one, or splitting the gap before one."""
    past = draft.position(evidence, time)
    beyond = time - draft.time_at(evidence, past)
    is_ahead, splits = (past == evidence.end) & (beyond > 0), (past < evidence.end) & (beyond > 0)
    jobs["past"], jobs["future"] = past, past + splits
    if is_ahead.any():
        ahead = crossings(draft.sheet_after(evidence)[is_ahead], beyond[is_ahead])
        jobs["ahead"], jobs["ahead_end"] = draft.add_stages(ahead, is_ahead)
    if splits.any():
        later = draft.trunk[past[splits]]
        later["duration"] = draft.time_at(evidence[splits], past[splits] + 1) - time[splits]
        jobs["later"], jobs["later_end"] = draft.add_stages(later, splits)
        jobs["earlier"], jobs["earlier_end"] = draft.add_stages(
            crossings(later["sheet"], beyond[splits]), splits
        )
