"""Each query as jobs on the tape."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model import cases as questions
from icthmc_dsl.model.answers import Status
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.cases import Cases
from icthmc_dsl.plan.draft import Draft, Evidence
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.questions import instants, paths, totals
from icthmc_dsl.plan.readout import Readout
from icthmc_dsl.plan.sheets import join
from icthmc_dsl.plan.tape import ANY_STATE, EVIDENCE, INITIAL_SET, JOB, NONE, UNKNOWN_PAST, Table


@dataclass(frozen=True, eq=False)
class Lowered:
    jobs: Table  # one for each case that is not impossible, in the order of `readout.possible`
    readout: Readout


def lower_query(draft: Draft, cases: Cases) -> Lowered:
    evidence = draft.evidence(cases.subject, cases.until)
    status, impossible_row = _statuses(draft, evidence)
    jobs = np.zeros(len(status), JOB)
    jobs["first"], jobs["end"], jobs["is_partial"] = (
        evidence.first,
        evidence.end,
        status == Status.PARTIAL.value,
    )
    usual = UNKNOWN_PAST if draft.cohort.is_excerpt else INITIAL_SET if draft.chain.initial else ANY_STATE
    jobs["origin"] = np.where(cases.origin >= 0, cases.origin, usual)
    whole = Portion.of(cases, evidence, jobs).where(impossible_row == NONE)
    portions = list(_lowered(draft, cases, whole)) if len(whole) else [whole]
    possible, scales = (
        np.concatenate([each.case for each in portions]),
        join([each.scales for each in portions]),
    )
    return Lowered(join([each.jobs for each in portions]), Readout(status, impossible_row, possible, scales))


def _statuses(draft: Draft, evidence: Evidence) -> tuple[Ints, Ints]:
    count, possibility = evidence.end - evidence.first, draft.possibility
    possible = possibility.possible_count[evidence.track]
    status = np.where(
        count > possibility.certain_count[evidence.track], Status.PARTIAL.value, Status.OK.value
    )
    status[is_impossible := count > possible] = Status.IMPOSSIBLE.value
    return status, np.where(is_impossible, draft.cohort.offsets[evidence.subject] + possible, NONE)


def _lowered(draft: Draft, cases: Cases, portion: Portion) -> Iterator[Portion]:
    """All of a query's questions are of one kind."""
    if isinstance(cases.questions[0], questions.Evidence):
        portion.jobs["kind"], portion.jobs["past"], portion.jobs["future"] = (
            EVIDENCE,
            portion.evidence.end,
            portion.evidence.end,
        )
        yield portion
    elif isinstance(cases.questions[0], questions.Expectation):
        yield from instants.lower(draft, cases, portion)
    else:
        for part in portion.split(cases.question[portion.case]):
            match asked := cases.questions[cases.question[part.case[0]]]:
                case questions.Event():
                    yield from paths.lower(draft, asked, part)
                case questions.Total():
                    yield from totals.lower_total(draft, asked, part)
                case questions.Wait():
                    yield from totals.lower_wait(draft, asked, part)
