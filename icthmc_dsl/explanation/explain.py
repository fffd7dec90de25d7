"""One row, answered again with each source pinned, with constant rates, and with the choices recorded."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from icthmc_dsl.analysis.rates.nonlinear import with_ranges
from icthmc_dsl.analysis.readings.numbers import over_parameters
from icthmc_dsl.data import Data, Observations, gather
from icthmc_dsl.data.times.dates import time_text
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.explanation.choice import LoopValues, matching_rows, row_name
from icthmc_dsl.explanation.sources import action_sources, chain_sources
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.parameters.joint import Joint
from icthmc_dsl.model.parameters.output_coordinates import parameters_of
from icthmc_dsl.model.parameters.pinning import Pins
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.compound import AnyQuery, Compound
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.model.queries.process import Process
from icthmc_dsl.model.queries.query import Query
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.problem import Problem, pose
from icthmc_dsl.report import Progress, Results
from icthmc_dsl.report.explanation import Explanation, Pinned, Range
from icthmc_dsl.runner.constant import ConstantRates
from icthmc_dsl.runner.estimates import Estimates
from icthmc_dsl.runner.run import check_settings
from icthmc_dsl.runner.solver import Engine

MOST_TRACED = 2000  # transitions: the record holds every rate at every switch


def explain(
    specification: Specification,
    query: AnyQuery,
    data: Data | None,
    subject: str | None,
    at: LoopValues,
    tol: float,
) -> Explanation:
    """Raises ValueError if no row fits, and ModelError if those that do are impossible."""
    check_settings(tol, 1)
    if isinstance(query, Compound) or query.replacements:
        raise ValueError(f"`{query.name}` is a comparison; explain one of its parts, without `with`")
    with Progress(True, "explaining the row"):
        return _explain(specification, query, data, subject, at, tol)


def _explain(
    specification: Specification,
    query: Query,
    data: Data | None,
    subject: str | None,
    at: LoopValues,
    tol: float,
) -> Explanation:
    specification = replace(specification, queries=(query,))
    observations = gather(specification, data)
    chain = specification.chain
    problem, (cases,) = pose(chain, observations.cohort, [query.cases(observations.cohort)], tol)
    rows = matching_rows(observations, cases, subject, at)
    if cases.kind.scale is None:
        raise ValueError(
            f"`{query.name}` has no bounds to explain; ask about one state, with `P(STATE at t)`"
        )
    row = int(rows[_widest(observations, problem, cases.take(rows), tol)])
    own, case = _alone(chain, observations.cohort, cases, row, tol)

    def reread(precise: Specification) -> Cohort:
        return observations.reread(precise).only(int(cases.subject[row]))

    estimates = Estimates(specification, own.rates, own.covariates, own.own_starts, own.segments, reread)
    bounds = estimates.added(
        case, _solve(own, case, tol), lambda pinned: _solve(pinned(own), estimates.forecast(case), tol)
    )
    pins = Pins(chain, own.rates, own.covariates, own.own_starts, own.segments)
    pinned = [
        *_pinned_chains(pins, own, case, tol),
        *_pinned_parameters(specification, observations, pins, cases, row, tol),
        *_pinned_outputs(specification, observations, pins, row, tol),
    ]
    constant = ConstantRates(specification, observations, problem).of_row(cases, row, tol)
    return Explanation(
        title=row_name(observations, cases, row),
        among=len(rows),
        states=chain.states,
        bounds=_range(bounds),
        status=Status(bounds.status[0]).name.lower(),
        estimate=float(bounds.columns["estimate"][0]) if "estimate" in bounds.columns else None,
        pinned=sorted(pinned, key=lambda each: np.nan_to_num(each.bounds.width, nan=np.inf)),
        attained=Range(*(float(ends[0]) for ends in (constant.search.lower, constant.search.upper))),
        proved=_range(constant),
        caveats=constant.search.caveats,
        processes=_processes(chain, own, case, tol),
        time_text=partial(time_text, subject=int(cases.subject[row]), calendar=observations.calendar),
        is_dated=observations.calendar is not None,
        warnings=observations.warnings,
    )


def _alone(chain: Chain, cohort: Cohort, cases: Cases, row: int, tol: float) -> tuple[Problem, Cases]:
    """One case, and a problem of just its subject."""
    case = replace(cases.take(np.array([row])), subject=np.zeros(1, dtype=np.int64), hidden=None)
    # Whether a covariate grows was judged on the whole cohort. One subject may keep step by chance.
    problem, (case,) = pose(chain, cohort.only(int(cases.subject[row])), [case], tol, checks_ages=False)
    return problem, case


def _widest(observations: Observations, problem: Problem, cases: Cases, tol: float) -> int:
    found = _solve(problem, cases, tol)
    if (found.status == Status.IMPOSSIBLE).all():
        raise ModelError(*Results(observations, [cases], [found], tol).diagnostics[:1])
    differ = found.upper != found.lower  # two infinite ends have no width
    widths = np.subtract(found.upper, found.lower, out=np.zeros(len(differ)), where=differ)
    return int(np.nanargmax(widths))


def _pinned_chains(pins: Pins, problem: Problem, case: Cases, tol: float) -> Iterator[Pinned]:
    chain = pins.chain
    of_chain = chain_sources(pins, problem, uses_initial=case.origin[0] < 0)
    for source in (*of_chain, *action_sources(list(chain.actions), problem, case)):
        yield Pinned(source.name, source.value, _range(_solve(source.problem, case, tol)))


def _pinned_parameters(
    specification: Specification, observations: Observations, pins: Pins, cases: Cases, row: int, tol: float
) -> Iterator[Pinned]:
    in_outputs = parameters_of(specification.outputs, pins.chain)
    for unknown in pins.uncertain_parameters(in_outputs):
        with suppress(ModelError):  # under covariates, no one value need suit every row
            pinned = pins.with_parameter(unknown, _with_ranges)
            cohort, own = observations.cohort, cases
            if unknown in in_outputs:
                assert pinned.joint
                narrow = partial(over_parameters, joint=pinned.joint)
                narrowed = specification.with_outputs(
                    {each: each.with_numbers(narrow) for each in specification.outputs}
                )
                cohort = observations.reread(narrowed)
                own = narrowed.queries[0].parts[0].cases(cohort)
            found = _solve(
                *_alone(pinned, cohort, _moved(own.take(np.array([row])), pins.chain, pinned), 0, tol), tol
            )
            value = f"{float(pins.parameter(unknown)):.4g}"
            yield Pinned(f"param {pins.joint.name(unknown)}", value, _range(found))


def _with_ranges(joint: Joint, parameters: Joint) -> Joint:
    joint, mistakes = with_ranges(joint, parameters)
    if mistakes:
        raise ModelError(*mistakes)
    return joint


def _moved(case: Cases, chain: Chain, pinned: Chain) -> Cases:
    """A pinned parameter may drop edges and reorder others, and what is paid on them must follow."""
    assert chain.joint
    assert pinned.joint
    place = np.zeros(chain.joint.size, dtype=np.int64)
    place[chain.joint.edges] = np.arange(len(chain.joint.edges))
    questions: list[Any] = list(case.questions)
    for k, question in enumerate(questions):
        for name, function in vars(question).items():
            if isinstance(function, Function) and function.edges is not None:
                moved = replace(function, edges=function.edges[place[pinned.joint.edges]])
                questions[k] = replace(questions[k], **{name: moved})
    return replace(case, questions=tuple(questions))


def _pinned_outputs(
    specification: Specification, observations: Observations, pins: Pins, row: int, tol: float
) -> Iterator[Pinned]:
    for output, member in pins.members(specification.outputs).items():
        precise = specification.with_outputs({output: member})
        cohort = observations.reread(precise)
        found = _solve(
            *_alone(precise.chain, cohort, precise.queries[0].parts[0].cases(cohort), row, tol), tol
        )
        yield Pinned(
            f"output {', '.join(output.components)}",
            "its estimates" if output.has_estimates else "its centre",
            _range(found),
        )


def _processes(chain: Chain, problem: Problem, case: Cases, tol: float) -> dict[str, Process | None]:
    from icthmc_dsl.explanation.extremes import Tracer  # numba is slow to import

    if len(problem.rates.target) > MOST_TRACED:
        return {}
    causes = [chain.edge_cause(edge) for edge in range(len(chain.rates.target))]
    tracer = Tracer(problem, case, tol, list(chain.actions), causes)
    return {"lower": tracer.process(is_upper=False), "upper": tracer.process(is_upper=True)}


def _solve(problem: Problem, cases: Cases, tol: float) -> Answers:
    return Engine()(problem, [cases], tol)[0]


def _range(found: Answers) -> Range:
    return Range(float(found.lower[0]), float(found.upper[0]))
