"""The expected size of a run."""

from collections import Counter
from collections.abc import Sequence

from icthmc_dsl.diagnostics.catalogue.wording import count
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.plan import Plan
from icthmc_dsl.plan.effort import Forecast, forecast
from icthmc_dsl.plan.tape import Equations

PARTIAL = "the search stopped at the states that settle every query, so the model may have more"
OUTER_LOOP = (
    "1. answer each query as above, with rates that may vary",
    "2. sweep a polynomial in the uncertain numbers, on ever smaller boxes, to narrow those bounds",
    "3. where a gap is left, search for members that reach further",
    "the work above is that of step 1; steps 2 and 3 each stop at a fixed budget for each query",
)


def size(chain: Chain, cohort: Cohort, cases: Sequence[Cases], plan: Plan) -> list[str]:
    jobs = plan.tape.jobs
    expected = forecast(plan.tape, plan.equations)
    results = sum(len(each.subject) for each in cases)
    return [
        f"{count(len(chain.states), 'state')}, {count(len(chain.rates.target), 'transition')}",
        f"{count(len(cohort.subjects), 'subject')}, {count(len(cohort.times), 'row')} of observations",
        f"{count(len(jobs), 'job')} for {count(results, 'result')}",
        f"about {count(round(jobs['jumps'].sum()), 'jump')} in one pass over every job",
        *_methods(plan, expected),
        f"rough time: {_duration(expected.seconds)}"
        + f"; {_duration(expected.without_leaps)} if the leaps fail" * bool(plan.tape.leaps),
        *(f"warning: {sentence}" for sentence in plan.warnings),
    ]


def _methods(plan: Plan, expected: Forecast) -> list[str]:
    tape = plan.tape
    solved: Counter[str] = Counter()
    for equations in plan.equations:
        solved[_solver(equations)] += max(equations.batch, 1)
    uniformised = sum(leap.prefers_uniformisation for leap in tape.leaps)
    methods = [
        *(
            (number, "infinite horizon", f"policy iteration with {how}, and a proof")
            for how, number in solved.items()
        ),
        (len(tape.limits), "long run", "following the flow until it is level"),
        (len(tape.leaps) - uniformised, "job", "guess and residual over the way ahead"),
        (uniformised, "job", "uniformisation in one leap over the way ahead"),
        (expected.squared_gaps, "stiff gap", "squaring"),
    ]
    lines = [f"{count(number, what)} by {how}" for number, what, how in methods if number]
    if tape.stages["duration"].any():
        lines.append(
            f"{'any other gap' if tape.leaps or expected.squared_gaps else 'each gap'} by uniformisation"
        )
    return lines


def _solver(equations: Equations) -> str:
    """The first that is tried."""
    from icthmc_dsl.horizon.linear import FEW_STATES, MANY_STATES  # scipy is slow to import

    if equations.batch:
        return "elimination in all regimes at once"
    if equations.states > MANY_STATES:
        return "an iterative solver"
    return "sparse LU" if equations.states > FEW_STATES else "elimination"


def _duration(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)):
        if seconds >= length:
            return f"about {count(round(seconds / length), unit)}"
    return "under a second"
