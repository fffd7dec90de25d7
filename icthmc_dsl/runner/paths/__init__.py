"""`likeliest(path at t)`: the states on the paths that no other beats under every process."""

from dataclasses import replace

import numpy as np

from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.paths import Unbeaten, check_size
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.runner.findings import Run
from icthmc_dsl.runner.likeliest import joined
from icthmc_dsl.runner.paths.contest import Contest
from icthmc_dsl.runner.paths.steps import Steps, records_of
from icthmc_dsl.runner.paths.transitions import Transitions, evidence_of
from icthmc_dsl.runner.solver import LEAST_TOLERANCE

SLACK = 100  # tolerances by which a listed path may be beaten, in the log of the ratio
_STEP_SHARE = 1e-4  # of the tolerance for each step, as the errors of many thousands add up
_ROUGH = 1e-2  # a tolerance for the evidence, of which only the status is used


def unbeaten_paths(run: Run, problem: Problem, asked: Cases, posed: Cases) -> Answers:
    count, states = len(asked.subject), problem.states
    blank = np.full(count, np.nan)
    members = np.zeros((count, len(states)), dtype=bool)
    status, impossible_row = np.zeros((2, count), dtype=np.int64)
    paths = np.full(count, None)
    if count:
        examples, record = records_of(asked)
        cohort, subjects, records = run.observations.cohort, asked.subject[examples], posed.take(examples)
        rows = cohort.search_rows(subjects, records.times[:, 1]) - cohort.offsets[subjects]
        check_size(int(rows.sum()), len(states), asked.span)
        evidence = replace(evidence_of(records, records.subject), until=records.until)
        (whole,) = run.solve(problem, [evidence], _ROUGH)
        steps = Steps.of(problem, cohort, subjects, records)
        tol = max(_STEP_SHARE * run.tol, LEAST_TOLERANCE)
        contest = Contest(problem, steps, Transitions(problem, steps, records, run.solve, tol))
        trellis, proved = contest.settled(SLACK * run.tol, run.specification.has_constant_rates)
        place = contest.lockstep.place
        own = place[steps.at(record, asked.times[:, 0])]
        members = trellis.visited(len(states))[own]
        # Some path is unbeaten, so a lone state is exact.
        is_loose = (members & ~proved[own]).any(axis=1) & (members.sum(axis=1) > 1)
        status = np.where(whole.status == Status.LOOSE, Status.OK.value, whole.status)[record]
        status[is_loose] = Status.LOOSE.value
        impossible_row = whole.impossible_row[record]
        found = (
            Unbeaten(states, trellis.weight, trellis.need, trellis.best, each)
            for each in np.split(place, steps.offsets[1:-1])
        )
        paths = np.fromiter(found, dtype=object)[record]
    answers = Answers(blank, blank, blank, status, impossible_row)
    return answers.with_columns(answer=joined(members, states), members=members, paths=paths)
