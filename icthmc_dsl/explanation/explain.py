"""One row, answered again with each source pinned, with constant rates, and with the choices recorded."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from icthmc_dsl.analysis.rates.nonlinear import with_ranges
from icthmc_dsl.analysis.readings.numbers import over_parameters
from icthmc_dsl.data import Data, Observations, gather
from icthmc_dsl.data.table import Table
from icthmc_dsl.data.times.dates import time_text
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.explanation.choice import LoopValues, matching_rows, row_name
from icthmc_dsl.explanation.parts import explained_parts
from icthmc_dsl.explanation.row import Posed, own_cohort, unrolled
from icthmc_dsl.explanation.sources import action_sources, chain_sources
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.parameters.joint import Joint
from icthmc_dsl.model.parameters.output_coordinates import parameters_of
from icthmc_dsl.model.parameters.pinning import Pins
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.compound import AnyQuery, Compound, Unrolled, refuse_late_replacements
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.model.queries.tipping import Tipping
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.report import Progress, Results
from icthmc_dsl.report.explanation import Explanation, Pinned, Range
from icthmc_dsl.runner.constant import ConstantRates
from icthmc_dsl.runner.estimates import Estimates, with_estimate
from icthmc_dsl.runner.run import check_settings
from icthmc_dsl.runner.solver import Engine


def explain(
    specification: Specification,
    query: AnyQuery,
    data: Data | Table | None,
    subject: str | None,
    at: LoopValues,
    tol: float,
) -> Explanation:
    """Raises ValueError if no row fits, and ModelError if those that do are impossible."""
    check_settings(tol, 1)
    with Progress(True, "explaining the row"):
        return _explain(replace(specification, queries=(query,)), data, subject, at, tol)


def _explain(
    specification: Specification, data: Data | Table | None, subject: str | None, at: LoopValues, tol: float
) -> Explanation:
    (query,) = specification.queries
    if isinstance(query, Tipping):
        raise ValueError(
            f"`{query.name}` is a tipping point, whose bounds only bracket it; explain the query inside it, "
            "or see its bounds open with `icm run --plot`"
        )
    observations = gather(specification, data)
    chain, cohort = specification.chain, observations.cohort
    whole = unrolled(query, cohort)
    refuse_late_replacements([query], whole.parts)
    rows = matching_rows(observations, whole.rows, subject, at)
    if whole.rows.kind.scale is None:
        raise ValueError(
            f"`{query.name}` has no bounds to explain; ask about one state, with `P(STATE at t)`"
        )
    row = rows[[_widest(observations, Posed.of(chain, cohort, whole, tol), whole.parts, rows)]]
    formula = whole.take(row)
    own = Posed.alone(chain, cohort, formula, tol)
    answers, bounds = own.answers()
    problem = own.problem
    pins = Pins(chain, problem.rates, problem.covariates, problem.own_starts, problem.segments)
    pinned = [
        *_pinned_chains(pins, own),
        *_pinned_parameters(specification, observations, pins, row, tol),
        *_pinned_outputs(specification, observations, pins, row, tol),
    ]
    constant = _constant(specification, observations, Posed.of(chain, cohort, formula, tol))
    parts = explained_parts(chain, own, answers)
    return Explanation(
        title=row_name(observations, formula.rows),
        among=len(rows),
        states=chain.states,
        bounds=Range.of(bounds),
        status=Status(bounds.status[0]).name.lower(),
        estimate=_estimate(specification, observations, formula, own, bounds),
        pinned=sorted(pinned, key=lambda each: np.nan_to_num(each.bounds.width, nan=np.inf)),
        attained=Range(*(float(ends[0]) for ends in (constant.search.lower, constant.search.upper))),
        proved=Range.of(constant),
        caveats=constant.search.caveats,
        parameters=_attaining_parameters(constant) if isinstance(query, Compound) else {},
        parts=parts,
        time_text=partial(time_text, subject=int(formula.rows.subject[0]), calendar=observations.calendar),
        is_dated=observations.calendar is not None,
        warnings=observations.warnings,
    )


def _widest(observations: Observations, whole: Posed, asked: Sequence[Cases], rows: Ints) -> int:
    """A place in `rows`. `asked` has the parts before they were posed."""
    formula = whole.formula
    if len(rows) < len(formula.rows.subject):
        formula = formula.take(rows)
    _, found = replace(whole, formula=formula).answers()
    if (found.status == Status.IMPOSSIBLE).all():
        results = Results(observations, [formula.rows], [found], whole.tol, parts=asked)
        raise ModelError(*results.diagnostics[:1])
    differ = found.upper != found.lower  # two infinite ends have no width
    widths = np.subtract(found.upper, found.lower, out=np.zeros(len(differ)), where=differ)
    return int(np.nanargmax(widths))


def _estimate(
    specification: Specification, observations: Observations, formula: Unrolled, own: Posed, bounds: Answers
) -> float | None:
    def reread(precise: Specification) -> Cohort:
        return own_cohort(observations.reread(precise), formula)

    estimates = Estimates.of(specification, own.problem, reread)
    if not all(map(estimates.covers, own.formula.parts)):
        return None
    _, enclosed = own.joined(partial(estimates.solved, Engine(), own.problem))
    return float(with_estimate(bounds, enclosed).columns["estimate"][0])


def _constant(specification: Specification, observations: Observations, posed: Posed) -> Answers:
    rows, parts, node, ranges = posed.formula
    constant = ConstantRates(specification, observations, posed.problem)
    return constant.combined(node, parts, *posed.answers(), rows.kind, ranges, posed.tol)


def _attaining_parameters(constant: Answers) -> dict[str, dict[str, float]]:
    members = {side: constant.search.member(0, side == "upper") for side in ("lower", "upper")}
    return {side: member.parameters for side, member in members.items() if member and member.parameters}


def _pinned_chains(pins: Pins, own: Posed) -> Iterator[Pinned]:
    parts = own.formula.parts
    of_chain = chain_sources(pins, own.problem, uses_initial=any((each.origin < 0).any() for each in parts))
    for source in (*of_chain, *action_sources(pins.chain, own.problem, parts)):
        yield _pinned(source.name, source.value, replace(own, problem=source.problem))


def _pinned_parameters(
    specification: Specification, observations: Observations, pins: Pins, row: Ints, tol: float
) -> Iterator[Pinned]:
    in_outputs = parameters_of(specification.outputs, pins.chain)
    stated = unrolled(specification.queries[0], observations.cohort).take(row)
    for unknown in pins.uncertain_parameters(in_outputs):
        with suppress(ModelError):  # under covariates, no one value need suit every row
            pinned = pins.with_parameter(unknown, _with_ranges)
            cohort, formula = observations.cohort, stated
            if unknown in in_outputs:
                assert pinned.joint
                narrow = partial(over_parameters, joint=pinned.joint)
                narrowed = specification.with_outputs(
                    {each: each.with_numbers(narrow) for each in specification.outputs}
                )
                cohort = observations.reread(narrowed)
                formula = unrolled(narrowed.queries[0], cohort).take(row)
            formula = formula._replace(parts=[_moved(each, pins.chain, pinned) for each in formula.parts])
            value = f"{float(pins.parameter(unknown)):.4g}"
            name = f"param {pins.joint.name(unknown)}"
            yield _pinned(name, value, Posed.alone(pinned, cohort, formula, tol))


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
    specification: Specification, observations: Observations, pins: Pins, row: Ints, tol: float
) -> Iterator[Pinned]:
    for output, member in pins.members(specification.outputs).items():
        precise = specification.with_outputs({output: member})
        cohort = observations.reread(precise)
        yield _pinned(
            f"output {', '.join(output.components)}",
            "its estimates" if output.has_estimates else "its centre",
            Posed.alone(precise.chain, cohort, unrolled(precise.queries[0], cohort).take(row), tol),
        )


def _pinned(name: str, value: str, narrowed: Posed) -> Pinned:
    return Pinned(name, value, Range.of(narrowed.answers()[1]))
