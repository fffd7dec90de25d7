"""A comparison's parts, each with the processes that take the formula to its bounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.explanation.row import Posed
from icthmc_dsl.explanation.sources import action_names
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.bounds import combined
from icthmc_dsl.model.queries.process import Process
from icthmc_dsl.model.queries.questions import QUANTILE
from icthmc_dsl.report.explanation.findings import ExplainedPart, Range
from icthmc_dsl.runner.quantiles import as_events

MOST_TRACED = 2000  # transitions: the record holds every rate at every switch


def explained_parts(chain: Chain, posed: Posed, answers: Sequence[Answers]) -> list[ExplainedPart]:
    """None if the row sums up several subjects."""
    if any(len(each.subject) > 1 for each in posed.formula.parts):
        return []
    return [
        ExplainedPart(
            f"part {place + 1}" + f" ({cases.arms.changes})" * bool(cases.arms.changes),
            Range.of(answers[place]),
            _processes(chain, posed, place, answers),
        )
        for place, cases in enumerate(posed.formula.parts)
    ]


def _processes(
    chain: Chain, posed: Posed, place: int, answers: Sequence[Answers]
) -> dict[str, Process | None]:
    from icthmc_dsl.explanation.extremes import Tracer  # numba is slow to import

    if len(posed.problem.rates.target) > MOST_TRACED:
        return {}
    causes = [chain.edge_cause(edge) for edge in range(len(chain.rates.target))]
    parts = posed.formula.parts
    own = answers[place]

    def process(is_upper: bool) -> Process | None:
        case = parts[place]
        if case.kind is QUANTILE:  # the longest wait has the least chance to be over by then
            case = as_events(case, own.upper if is_upper else own.lower)
            is_upper = not is_upper
        return Tracer(posed.problem, case, posed.tol, action_names(chain, parts), causes).process(is_upper)

    low, high = (_with_part_at(posed, place, answers, end) for end in (own.lower, own.upper))
    return {
        "lower": process(is_upper=high.lower < low.lower),
        "upper": process(is_upper=not high.upper < low.upper),
    }


def _with_part_at(posed: Posed, place: int, answers: Sequence[Answers], value: np.ndarray) -> Range:
    """A part occurs once in its formula, so one of its own bounds gives each finite bound of that."""
    fixed = list(answers)
    fixed[place] = replace(answers[place], lower=value, upper=value, error=np.zeros(1))
    return Range.of(combined(posed.formula.node, fixed, posed.formula.ranges))
