"""Each query's steps, read from the tape."""

from collections.abc import Sequence

import numpy as np

from icthmc_dsl.diagnostics.catalogue.wording import count
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import LIKELIEST, PATH, PROBABILITY, QUANTILE
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.plan import Plan
from icthmc_dsl.plan.tape import ANY_STATE, EXPECTATION, INITIAL_SET, NONE, Table, Tape
from icthmc_dsl.report.plan_text.phrases import indented, left_out, number

MOST_QUERIES = 20  # each takes several lines, and the plan is for a person

BY_LEAP = ", in a leap by {} (by another method if that is not accurate or quick enough)"
_PATH_STEPS = (
    "1. bound the chance of each step between two rows, once for equal gaps (not counted under Work)",
    "2. find what each step needs of its future to stay unbeaten, and keep the states that can meet it",
)


def queries(
    chain: Chain, cohort: Cohort, cases: Sequence[Cases], planned: Sequence[Cases], plan: Plan
) -> list[str]:
    lines = []
    shown = zip(cases[:MOST_QUERIES], planned, plan.readouts, plan.job_of_case, strict=False)
    for asked, first_round, readout, places in shown:
        jobs = plan.tape.jobs[places]
        total = len(asked.subject)
        if asked.kind is PATH:
            lines += [f"{asked.name}: {count(total, 'result')}", *indented(_PATH_STEPS)]
            continue
        lost = total - len(readout.possible) * total // max(len(first_round.subject), 1)
        lines.append(f"{asked.name}: {count(total, 'result')}" + f", {lost:,} impossible" * (lost > 0))
        if len(jobs):
            typical = int(np.argsort(jobs["end"] - jobs["first"], kind="stable")[len(jobs) // 2])
            case = int(readout.possible[typical])
            lines[-1] += _example(first_round, case, cohort)
            steps = []
            if asked.replaced:
                names = ", ".join(asked.replaced.values)
                steps.append(f"replace {names} after the last reading, or from the start")
            steps += _question_steps(first_round, case)
            steps += job_steps(int(places[typical]), plan.tape, chain.states)
            if asked.kind is LIKELIEST:
                steps.append(_further_rounds(first_round))
            if asked.kind is QUANTILE:
                steps.append(
                    "do so for other waits than 1, to bracket where each bound reaches the probability"
                )
            if asked.threshold:
                steps.append(f"decide `{asked.threshold.operator}` from both bounds and their error")
            lines += indented(f"{place}. {step}" for place, step in enumerate(steps, 1))
    return lines + left_out(len(cases) - MOST_QUERIES, "query line")


def _question_steps(cases: Cases, case: int) -> list[str]:
    return cases.questions[cases.question[case]].steps(cases.times[case], cases.discount[case])


def _further_rounds(first_round: Cases) -> str:
    if first_round.kind is PROBABILITY:
        return "do so for each state, then for the pairs that this leaves open; keep the unbeaten states"
    return f"do so for {count(len(first_round.questions), 'pair')} of states; keep the unbeaten states"


def job_steps(number: int, tape: Tape, states: Sequence[str]) -> list[str]:
    """One job, in the order in which the recursion runs."""
    job = tape.jobs[number]
    by_leap = "".join(
        BY_LEAP.format("uniformisation" if leap.prefers_uniformisation else "guess and residual")
        for leap in tape.leaps
        if leap.job == number
    )

    def over(*spans: tuple[str, str]) -> list[str]:
        return _stages(np.concatenate([tape.stages[job[first] : job[end]] for first, end in spans]))

    origin = _origin(int(job["origin"]), states)
    if job["kind"] != EXPECTATION:
        return ["start from 1 in every state", *over(("first", "end")), origin, "take the logarithm"]
    later = over(("later", "later_end"), ("future", "end"))
    return [
        *(f"bound the later evidence: {step}" for step in later),
        "branch on the sign of f - mu" if later else "start from f - mu",
        *(step + by_leap for step in over(("ahead", "ahead_end"))),
        *over(("first", "past"), ("earlier", "earlier_end")),
        origin,
        "search for the root in mu, for each bound",
    ]


def _stages(stages: Table) -> list[str]:
    updates, reads, jumps = (stages[field] != NONE for field in ("relabel", "likelihood", "entry"))
    updated, weighed, entered, acted = (
        int(each.sum()) for each in (updates, reads, jumps & reads, jumps & ~reads)
    )
    gaps = stages["duration"][stages["duration"] > 0]
    parts = {
        f"update the event's memory at {count(updated, 'time')}": updated,
        f"weigh by {count(weighed, 'row')}": weighed,
        "enter at an exact time": entered,
        f"take {count(acted, 'action')}": acted,
        f"cross {count(len(gaps), 'gap')} of total length {number(gaps.sum())}": len(gaps),
    }
    done = [part for part, times in parts.items() if times]
    return [", ".join(done)] if done else []


def _origin(origin: int, states: Sequence[str]) -> str:
    sets = {INITIAL_SET: "minimise over the initial set", ANY_STATE: "minimise over all starting states"}
    return sets.get(origin) or f"take the value in {states[origin]}"


def _example(cases: Cases, case: int, cohort: Cohort) -> str:
    subject = cohort.subjects[cases.subject[case]]
    parts = [f"subject {subject}"] if subject else []
    for name, values in cases.labels.items():
        parts.append(f"{name} = {values[case] if isinstance(values[case], str) else number(values[case])}")
    return f"; shown for {', '.join(parts)}" if parts else ""
