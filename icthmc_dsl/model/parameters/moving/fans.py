"""The vertices of a core as formulas, from the bases that are feasible at one instant.

With its limits eased at random, a polytope has one basis at each vertex, and their cones of costs tile
the space. The cones do not depend on the limits, and still cover the space when the matrix moves, as long
as no determinant changes sign. So at all such times every cost has a basis that is dual feasible, and the
hull of the bases' solutions contains the polytope. Where no slack is negative the two are equal.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from random import Random

import numpy as np

from icthmc_dsl.model.arrays import Bools
from icthmc_dsl.model.parameters.joint import CONSTANT
from icthmc_dsl.model.parameters.moving.cores import Core, Form
from icthmc_dsl.model.parameters.moving.symbols import ONE, ZERO, Atoms, Instants, Symbolic
from icthmc_dsl.polytope import Constraint, System
from icthmc_dsl.polytope.simplex import Basis
from icthmc_dsl.records import dataclass

ROUNDING = 1e-11  # of the terms of a slack, which are right to about 12 digits
_EASING = Fraction(1, 2**44)  # of a limit: more than rounding, which could empty a flat polytope
_LEAST_EASING = Fraction(1, 2**200)  # for a limit of 0


class TooManyVertices(Exception):
    pass


class NoPolytope(Exception):
    """The core is empty or unbounded at the instant."""


@dataclass(frozen=True, eq=False)
class Guards:
    """Polynomials that must not be negative. The determinants may be 0 only at single instants."""

    slacks: frozenset[Symbolic]
    determinants: frozenset[Symbolic]

    def hold(self, instants: Instants) -> Bools:
        holds = np.ones(instants.size, dtype=bool)
        for terms in map(instants.terms, self.determinants):
            holds &= terms.sum(axis=0) > 0
        regular = np.flatnonzero(holds)  # elsewhere a slack may divide by 0
        for terms in map(instants.take(regular).terms, self.slacks):
            holds[regular] &= terms.sum(axis=0) >= -ROUNDING * np.abs(terms).sum(axis=0)
        return holds


@dataclass(frozen=True, eq=False)
class Fan:
    vertices: list[Form]  # the value of each variable, and 1 for CONSTANT
    guards: Guards  # under which these are the vertices


def value_of(form: Form, vertex: Form) -> Symbolic:
    return Symbolic.total(coefficient * vertex[key] for key, coefficient in form.items())


def fan_at(core: Core, atoms: Atoms, instant: Instants, most: int) -> Fan:
    """Raises NoPolytope, and TooManyVertices past `most` bases."""
    start = Basis.of(_eased(core, instant, eases_equations=False)).feasible()
    start = start or Basis.of(_eased(core, instant, eases_equations=True)).feasible()
    if start is None:
        raise NoPolytope
    vertices: dict[tuple[Symbolic, ...], Form] = {}
    slacks: set[Symbolic] = set()
    determinants = set()
    for basis in _feasible_bases(start, most):
        scaled = _solution(core, basis)
        if instant.exactly(scaled[CONSTANT]) < 0:
            scaled = {key: -value for key, value in scaled.items()}
        slacks.update(slack for slack in _slacks(core, scaled) if not slack.is_number)
        determinants.add(scaled[CONSTANT])
        vertex = {key: atoms.ratio(value, scaled[CONSTANT]) for key, value in sorted(scaled.items())}
        vertices[tuple(vertex.values())] = vertex
    return Fan(list(vertices.values()), Guards(frozenset(slacks), frozenset(determinants)))


def _eased(core: Core, instant: Instants, eases_equations: bool) -> System:
    random = Random(0)

    def easing(limit: Symbolic) -> Fraction:
        size = Fraction(abs(instant.terms(limit)).sum())
        return (size * _EASING or _LEAST_EASING) * Fraction(random.randrange(2**30, 2**31), 2**30)

    value = instant.exactly
    ranges = [(value(a) - easing(a), None if b is None else value(b) + easing(b)) for a, b in core.ranges]
    constraints = []
    for form, is_equation in core.conditions:
        terms = tuple((key, number) for key, c in form.items() if key != CONSTANT and (number := value(c)))
        limit = -form.get(CONSTANT, ZERO)
        room = easing(limit) * (eases_equations or not is_equation)
        constraints.append(
            Constraint(terms, value(limit) - room, value(limit) + room if is_equation else None)
        )
    return System(tuple(ranges), tuple(constraints))


def _feasible_bases(start: Basis, most: int) -> list[Basis]:
    found = [start]
    seen = {start.key}
    for basis in found:
        for neighbour in map(basis.release, basis.movable):
            if neighbour is None:
                raise NoPolytope
            if neighbour.key not in seen:
                seen.add(neighbour.key)
                found.append(neighbour)
        if len(found) > most:
            raise TooManyVertices
    return found


def _solution(core: Core, basis: Basis) -> Form:
    """The variables times the determinant, which stands under CONSTANT."""
    count = len(core.ranges)
    resting = zip(basis.resting, basis.at_high, strict=True)
    known = {CONSTANT: ONE} | {k: core.ranges[k][is_high] or ZERO for k, is_high in resting if k < count}
    sought = [k for k in basis.basic if k < count]
    at_zero = known | dict.fromkeys(sought, ZERO)
    active = [core.conditions[k - count].form for k in basis.resting if k >= count]
    rows = [[*(form.get(k, ZERO) for k in sought), -value_of(form, at_zero)] for form in active]
    determinant, values = _eliminated(rows)
    return {k: value * determinant for k, value in known.items()} | dict(zip(sought, values, strict=True))


def _eliminated(rows: Sequence[list[Symbolic]]) -> tuple[Symbolic, list[Symbolic]]:
    """Bareiss's elimination: the determinant up to its sign, and the solution times that."""
    rows = list(rows)
    last = ONE
    for k in range(len(rows)):
        rows.insert(k, rows.pop(next(i for i in range(k, len(rows)) if rows[i][k])))
        lead = rows[k]
        rows = [
            row
            if row is lead
            else [_divided(a * lead[k] - row[k] * b, last) for a, b in zip(row, lead, strict=True)]
            for row in rows
        ]
        last = lead[k]
    return last, [row[-1] for row in rows]


def _divided(product: Symbolic, factor: Symbolic) -> Symbolic:
    quotient = product.quotient(factor)
    assert quotient is not None, "each entry is a minor"
    return quotient


def _slacks(core: Core, scaled: Form) -> Iterator[Symbolic]:
    for variable, (low, high) in enumerate(core.ranges):
        yield scaled[variable] - low * scaled[CONSTANT]
        if high is not None:
            yield high * scaled[CONSTANT] - scaled[variable]
    for form, is_equation in core.conditions:
        yield (slack := value_of(form, scaled))
        if is_equation:
            yield -slack
