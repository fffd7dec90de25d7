"""Each query as jobs on the tape."""

from collections.abc import Iterator
from typing import assert_never

import numpy as np

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.queries.answers import Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import (
    Average,
    Event,
    Evidence,
    Expectation,
    Likeliest,
    Quantile,
    Reach,
    Total,
    Wait,
)
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.questions import instants, paths, totals
from icthmc_dsl.plan.rate_sets import join
from icthmc_dsl.plan.readout import Readout
from icthmc_dsl.plan.tape import ANY_STATE, EVIDENCE, INITIAL_SET, JOB, NONE, UNKNOWN_PAST, Table
from icthmc_dsl.plan.windows import Windows
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Lowered:
    jobs: Table  # one for each case that is not impossible, in the order of `readout.possible`
    readout: Readout


def lower_query(builder: TapeBuilder, cases: Cases) -> Lowered:
    whole = whole_portion(builder, cases)
    status, impossible_row = _statuses(builder, whole.windows)
    whole.jobs["is_partial"] = status == Status.PARTIAL.value
    whole = whole.where(impossible_row == NONE)
    portions = list(_lowered(builder, cases, whole)) if len(whole) else [whole]
    possible = np.concatenate([each.case for each in portions])
    scales = join([each.scales for each in portions])
    return Lowered(join([each.jobs for each in portions]), Readout(status, impossible_row, possible, scales))


def whole_portion(builder: TapeBuilder, cases: Cases) -> Portion:
    """Every case, with a job that knows its subject's stages and its start."""
    problem = builder.problem
    windows = Windows.of(problem, cases)
    jobs = np.zeros(len(cases.subject), JOB)
    jobs["first"] = windows.first
    jobs["end"] = windows.end
    usual = UNKNOWN_PAST if problem.is_excerpt else INITIAL_SET if problem.initial else ANY_STATE
    jobs["origin"] = np.where(cases.origin >= 0, cases.origin, usual)
    jobs["initial_rate_set"] = problem.timeline.initial[cases.subject]
    jobs["initial_box"] = builder.possibility.initial_support[cases.subject]
    return Portion.of(cases, windows, jobs)


def _statuses(builder: TapeBuilder, windows: Windows) -> tuple[Ints, Ints]:
    count = windows.end - windows.first
    possibility = builder.possibility
    possible = possibility.possible_count[windows.subject]
    status = np.where(
        count > possibility.certain_count[windows.subject], Status.PARTIAL.value, Status.OK.value
    )
    is_impossible = count > possible
    rows = np.full(len(count), NONE)
    status[is_impossible] = Status.IMPOSSIBLE.value
    rows[is_impossible] = windows.timeline.row[(windows.first + possible)[is_impossible]]
    return status, rows


def _lowered(builder: TapeBuilder, cases: Cases, portion: Portion) -> Iterator[Portion]:
    if cases.kind.reach is Reach.INSTANT:  # their payoffs may be many, and all go through the same stages
        yield from instants.lower(builder, cases, portion)
        return
    for part in portion.split(cases.question[portion.case]):
        match asked := cases.questions[cases.question[part.case[0]]]:
            case Evidence():
                part.jobs["kind"] = EVIDENCE
                part.jobs["past"] = part.jobs["future"] = part.windows.end
                yield part
            case Event():
                yield from paths.lower(builder, asked, part)
            case Total():
                yield from totals.lower_total(builder, asked, part)
            case Wait():
                yield from totals.lower_wait(builder, asked, part)
            case Average():
                from icthmc_dsl.plan.questions import averages  # scipy is slow to import

                yield from averages.lower(builder, asked, part, cases.span)
            case Expectation() | Likeliest():
                raise AssertionError("these are about one instant")
            case Quantile():
                raise AssertionError("the runner asks it as events")
            case _:
                assert_never(asked)
