"""Gives each clause that has a formula the least and the greatest value of that formula as its ends."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from icthmc_dsl.analysis.rates.ranges.building import ZERO, Builder, Ends, with_one_operator
from icthmc_dsl.analysis.rates.ranges.domains import guarded
from icthmc_dsl.analysis.rates.ranges.parts import Ranges
from icthmc_dsl.analysis.rates.ranges.vertices import Vertices, vertices
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import nonlinear as messages
from icthmc_dsl.model.arrays import Floats, Ints, distinct_rows
from icthmc_dsl.model.formulas.arithmetic import meant_by
from icthmc_dsl.model.formulas.expression import Expression, Variable, simplify
from icthmc_dsl.model.formulas.intervals import Interval
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.joint import Clause, Component, Joint, Nonlinear, Role, Term
from icthmc_dsl.model.parameters.joint.centre import Centre
from icthmc_dsl.model.parameters.joint.links import Links

_KIND = '"kind"'  # of an iteration, by how its parameters are related


def enclosed(joint: Joint, parameters: Joint) -> tuple[Joint, list[Diagnostic]]:
    """With the mistakes. `parameters` has their statements, which the initial rule lacks."""
    try:
        known = _Parameters(parameters, joint)
    except ModelError:
        return joint, []  # the projection words a mistake among the parameters
    clauses = []
    mistakes: list[Diagnostic] = []
    for clause in joint.clauses:
        try:
            clauses.append(_with_ends(clause, clause.formula, known) if clause.formula else clause)
        except ModelError as mistake:
            clauses.append(clause)
            mistakes += mistake.diagnostics
    return replace(joint, clauses=tuple(clauses)), mistakes


class _Parameters:
    """The range and the centre of each that a formula uses, and which of them constraints join."""

    def __init__(self, joint: Joint, users: Joint) -> None:
        self.joint = joint
        self.low, self.high, self.centre = np.zeros((3, len(joint.parameters)))
        self.part = np.arange(len(joint.parameters))  # the first that it is joined to
        self.components: dict[int, Component] = {}
        for clause in (c for c in joint.clauses if c.is_plain and (joint.source[c.subjects] < 0).all()):
            subjects, low, high = clause.subjects[:, 0], clause.forms[0][0].values, clause.forms[-1][0].values
            self.low[subjects], self.high[subjects] = low, high
            self.centre[subjects] = clause.estimate[0].values if clause.estimate else low / 2 + high / 2
        links = Links(joint)
        used = users.formula_parameters
        self.follows_covariates = links.core_varies[links.core[: len(joint.parameters)]]
        is_linked = np.isin(links.core[used], links.relations.labels)
        is_linked |= [joint.item(item)[0].role is Role.HULL for item in joint.definition[used]]
        for core in np.unique(links.core[used[is_linked & ~self.follows_covariates[used]]]).tolist():
            self._add(links.component([core]))

    def _add(self, component: Component) -> None:
        if component.is_empty:
            raise ModelError
        centre = Centre.of_component(component)
        firsts: dict[int, int] = {}
        for unknown in (u for u in component.unknowns if self.joint.source[u] < 0):
            form = component.forms[unknown]
            self.low[unknown], self.high[unknown] = component.extent(form)
            self.centre[unknown] = centre[unknown]
            if self.low[unknown] < self.high[unknown]:
                self.part[unknown] = firsts.setdefault(component.part_of[form.terms[0][0]], unknown)
                self.components[unknown] = component

    def joined(self, unknowns: dict[str, int], span: Span) -> list[Vertices]:
        """For those of one iteration."""
        parts = defaultdict(list)
        for name, unknown in unknowns.items():
            parts[self.part[unknown]].append(name)
        found: list[Vertices] = []
        for names in (names for names in parts.values() if len(names) > 1):
            own = [unknowns[name] for name in names]
            points = vertices(self.components[own[0]], own, span)
            found.append(dict(zip(names, zip(*points, strict=True), strict=True)))
        return found


def _with_ends(clause: Clause, formula: Nonlinear, known: _Parameters) -> Clause:
    span = clause.value_span
    for unknowns in formula.parameters.values():
        for unknown in unknowns[known.follows_covariates[unknowns]][:1]:
            raise ModelError(messages.parameter_follows_covariate(span, known.joint.name(unknown)))
    frame = formula.frame.take(np.arange(clause.size))
    kinds = _kinds(formula, known, span)
    frame.values[_KIND] = np.zeros(clause.size)
    found = []
    for kind, (rows, joined) in enumerate(kinds):
        frame.values[_KIND][rows] = kind
        found.append(_ends(formula, known, rows, joined, frame, span))
    build = Builder(span, {})
    covariates = formula.covariates

    def term(expression: Expression) -> tuple[Term]:
        own = Term.of(simplify(expression), frame)
        return (replace(own, covariates=covariates),)

    forms = tuple(map(term, _by_kind(build, found, 0)))
    if (stated := formula.estimate if len(formula.ends) > 1 else formula.ends[0]) is None:
        return replace(clause, forms=forms)
    every = np.arange(clause.size)
    centre: dict[Hashable, Expression] = {
        Variable(name): _number(f'"centre of {name}"', known.centre[unknowns], every, frame)
        for name, unknowns in formula.parameters.items()
    }
    return replace(clause, forms=forms, estimate=term(build.replaced(with_one_operator(stated), centre)))


def _by_kind(build: Builder, found: Sequence[Ends], first: int) -> Ends:
    if not (half := len(found) // 2):
        return found[0]
    is_early = build("<", Variable(_KIND), Fraction(first + half))
    return build.either(
        is_early, _by_kind(build, found[:half], first), _by_kind(build, found[half:], first + half)
    )


def _kinds(formula: Nonlinear, known: _Parameters, span: Span) -> list[tuple[Ints, list[Vertices]]]:
    """Iterations whose parameters coincide, are fixed and are joined in the same way."""
    unknowns = list(formula.parameters.values())
    columns = [known.low[each] == known.high[each] for each in unknowns]
    for a, b in combinations(unknowns, 2):
        is_joined = (known.part[a] == known.part[b]) & (a != b)
        columns += [a == b, np.where(is_joined, a, -1), np.where(is_joined, b, -1)]
    firsts, kind = distinct_rows(columns, formula.frame.size)
    alike: dict[Hashable, tuple[list[int], list[Vertices]]] = {}
    for number, first in enumerate(firsts.tolist()):
        own = _unknowns_at(formula, first)
        joined = known.joined({name: u for name, u in own.items() if name == _first_name(own, name)}, span)
        pattern = tuple((_first_name(own, n), known.low[u] == known.high[u]) for n, u in own.items())
        key = pattern, tuple(tuple(each.items()) for each in joined)
        alike.setdefault(key, ([], joined))[0].append(number)
        if len(alike) > messages.MOST_VERTICES:
            raise ModelError(messages.too_many_vertices(span))
    return [(np.flatnonzero(np.isin(kind, numbers)), joined) for numbers, joined in alike.values()]


def _unknowns_at(formula: Nonlinear, row: int) -> dict[str, int]:
    return {name: int(unknowns[row]) for name, unknowns in formula.parameters.items()}


def _first_name(unknowns: dict[str, int], name: str) -> str:
    """`p[i]` and `p[j]` may be one parameter."""
    return next(other for other, unknown in unknowns.items() if unknown == unknowns[name])


def _number(name: str, column: Floats, rows: Ints, frame: Frame) -> Expression:
    """A constant if these iterations agree, and otherwise a new variable of the frame."""
    if (column[rows] == column[rows[0]]).all():
        return meant_by(float(column[rows[0]]))
    frame.values[name] = column
    return Variable(name)


def _ends(
    formula: Nonlinear, known: _Parameters, rows: Ints, joined: Sequence[Vertices], frame: Frame, span: Span
) -> Ends:
    own = _unknowns_at(formula, rows[0])
    parameters, limits = {}, {}
    values: dict[Hashable, Expression] = {}
    for name, unknowns in formula.parameters.items():
        least, most = known.low[unknowns], known.high[unknowns]
        ends = Ends(
            _number(f'"least {name}"', least, rows, frame), _number(f'"most {name}"', most, rows, frame)
        )
        if least[rows[0]] == most[rows[0]]:
            values[Variable(name)] = ends.low
        else:
            values[Variable(name)] = Variable(_first_name(own, name))
            parameters[name], limits[name] = ends, _limits(np.append(least[rows], most[rows]))
    limits |= {name: _limits(column[rows]) for name, column in frame.values.items()}
    build = Builder(span, limits)
    ranges = Ranges(build, parameters, joined, formula.growing)
    first, last = (build.replaced(with_one_operator(formula.ends[side]), values) for side in (0, -1))
    low, high = ranges.of(first)
    if len(formula.ends) > 1:
        width = build("-", last, first)
        width = ranges.slopes(width).collected(width)
        high = ranges.of(last).high
        if not ranges.is_never_negative(width):  # where they can be reversed, so are these
            gap = ranges.of(width).low
            high = build("if", build(">=", gap, ZERO), high, build("+", low, gap))
        low = guarded(low, last, ranges)
    return Ends(guarded(low, first, ranges), high)


def _limits(values: Floats) -> Interval:
    """A whole number is exact, and any other float stands for a decimal."""
    low, high = np.array([[values.min()], [values.max()]], dtype=np.float64)
    return Interval(
        Interval.around(low, low, low % 1 != 0).low, Interval.around(high, high, high % 1 != 0).high
    )
