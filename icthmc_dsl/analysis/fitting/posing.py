"""A table's problem, with its rates, initial probabilities and chances as formulas of the fitted numbers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from icthmc_dsl.analysis.fitting.marks import number_named
from icthmc_dsl.analysis.fitting.slopes import fitted_in
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.formulas.expression import Expression, variables_of
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.coordinates.algebra import Piece, table
from icthmc_dsl.model.parameters.joint import Joint, Role
from icthmc_dsl.model.parameters.numbers import Affine, Formulas, Numbers
from icthmc_dsl.model.timeline.problem import Problem


def formulas_of(expression: Expression, known: Mapping[str, Floats], size: int) -> Formulas:
    """Each of its variables is a fitted number, or is `known`."""
    numbers = {name: number_named(name) for name in sorted(variables_of(expression))}
    inputs = {
        name: Affine(np.zeros(size), np.full((size, 1), k), np.ones((size, 1)))
        for name, k in numbers.items()
        if k is not None
    }
    values = {name: np.asarray(known[name], dtype=np.float64) for name in numbers if name not in inputs}
    return Formulas(expression, values, inputs, size)


def rate_numbers(chain: Chain, problem: Problem) -> Numbers:
    joint = chain.joint
    assert joint is not None
    column = np.full(joint.size, -1)
    column[joint.edges] = np.arange(len(joint.edges))
    pieces = _pieces(joint, column, problem.covariates, len(problem.rates))
    if segments := problem.segments:
        growing = frozenset(segments.courses.growing)
        radius = problem.rates.curves.radius if problem.rates.curves else np.zeros(len(problem.rates))
        for place, (line, _, each) in enumerate(pieces):
            if own := growing.intersection(each.known):
                pieces[place] = pieces[place]._replace(
                    formulas=replace(each, growing=own, radius=radius[line])
                )
    return table(problem.rates.lower.shape, pieces)


def initial_numbers(chain: Chain, problem: Problem) -> Numbers:
    shape = len(problem.initial) if problem.initial else 1, len(chain.states)
    rule, starts = chain.initial_rule, problem.own_starts
    if not (rule and starts):
        return table(shape, [])
    return table(
        shape, _pieces(rule, np.where(rule.is_initial, rule.target, -1), starts.covariates, shape[0])
    )


def _pieces(joint: Joint, column: Ints, covariates: Mapping[str, Floats], lines: int) -> list[Piece]:
    """`column` has the place of each unknown in a line of the table, or -1."""
    pieces = []
    for clause in (clause for clause in joint.clauses if clause.role is Role.BOUNDS):
        ((term,),) = clause.forms
        own = column[clause.subjects[:, 0]]
        if fitted_in(term.coefficient) and len(iterations := np.flatnonzero(own >= 0)):
            line, iteration = np.arange(lines).repeat(len(iterations)), np.tile(iterations, lines)
            used = Frame(lines, {n: covariates[n] for n in term.covariates if number_named(n) is None})
            known = used.take(line).values | term.frame.take(iteration).values
            pieces.append(Piece(line, own[iteration], formulas_of(term.coefficient, known, len(line))))
    return pieces
