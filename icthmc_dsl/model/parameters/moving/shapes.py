"""The vertices of a group of edges as formulas, and when they are its vertices."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import product
from math import prod

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import polytopes
from icthmc_dsl.model.parameters.joint import CONSTANT, Clause, Joint
from icthmc_dsl.model.parameters.joint.grouping import ByLabel
from icthmc_dsl.model.parameters.joint.links import Links
from icthmc_dsl.model.parameters.moving.cores import Core, Form, combined, written
from icthmc_dsl.model.parameters.moving.fans import Fan, Guards, NoPolytope, TooManyVertices, fan_at, value_of
from icthmc_dsl.model.parameters.moving.symbols import ONE, ZERO, Atoms, Instants, Symbolic
from icthmc_dsl.records import dataclass

_Ends = tuple[Symbolic, Symbolic]


@dataclass(frozen=True, eq=False)
class Shape:
    """While the guards hold, the rates fill the hull of the points. A lone edge has its low end first."""

    points: list[tuple[Symbolic, ...]]
    guards: Guards
    leads: list[list[Symbolic]]  # for each edge, the slacks by which its ends lie beyond their rivals


@dataclass(frozen=True, eq=False)
class Group:
    unknowns: list[int]  # ascending, as their edges are
    fixed: list[_Ends]  # of each edge, what no core adds to its low and its high end
    parts: list[dict[int, tuple[Form, Form]]]  # and what each core adds, in that core's variables


class Shapes:
    """The groups that some covariates reach, but for the rates that the plain clauses in `alone` define."""

    def __init__(self, joint: Joint, covariates: Collection[str], alone: Collection[Clause] = ()) -> None:
        self.joint = joint
        self.atoms = Atoms()
        self._links = links = Links(joint)
        self._cores: dict[int, Core] = {}
        self._fans: dict[int, list[Fan]] = {}
        self._fixed = Core(joint, self.atoms, (), ())
        self.span = next(c.span for c in reversed(joint.clauses) if not c.covariates.isdisjoint(covariates))
        is_linked = links.reach(covariates)[1] & joint.is_rate
        for clause in alone:
            is_linked[clause.subjects] = False
        unknowns = np.flatnonzero(is_linked)
        members = ByLabel(links.group[unknowns], unknowns)
        self.groups = [self._group(members[label]) for label in np.unique(members.labels).tolist()]

    def at(self, group: Group, instant: Instants) -> Shape:
        """Raises NoPolytope if the rates make no sense there, and ModelError for too many vertices."""
        try:
            shape = self._shape(group, instant)
        except TooManyVertices:
            first = group.unknowns[0]
            state = self.joint.states[self.joint.source[first]]
            raise ModelError(polytopes.too_many_vertices(self.joint.span(first), state)) from None
        if not shape.guards.hold(instant).all():
            raise NoPolytope
        return shape

    def _group(self, unknowns: list[int]) -> Group:
        fixed, parts = [], []
        for unknown in unknowns:
            low, high = map(self._by_core, self._ends(unknown))
            fixed.append((low.pop(CONSTANT).get(CONSTANT, ZERO), high.pop(CONSTANT).get(CONSTANT, ZERO)))
            parts.append({core: (low.get(core, {}), high.get(core, {})) for core in sorted({*low, *high})})
        return Group(unknowns, fixed, parts)

    def _ends(self, unknown: int) -> list[Form]:
        if self._links.in_core[unknown]:
            return [{unknown: ONE}] * 2
        clause, row = self.joint.item(self.joint.definition[unknown])
        return [written(self.atoms, clause, clause.forms[side], row) for side in (0, -1)]

    def _by_core(self, form: Form) -> dict[int, Form]:
        parts: dict[int, Form] = {CONSTANT: {}}
        for unknown, coefficient in form.items():
            label = CONSTANT if self._links.is_fixed[unknown] else int(self._links.core[unknown])
            own = (self._fixed if label == CONSTANT else self._core(label)).form(unknown)
            parts[label] = combined([(ONE, parts.get(label, {})), (coefficient, own)])
        return parts

    def _core(self, label: int) -> Core:
        if label not in self._cores:
            links = self._links
            self._cores[label] = Core(self.joint, self.atoms, links.unknowns[label], links.relations[label])
        return self._cores[label]

    def _fan(self, label: int, instant: Instants) -> Fan:
        known = self._fans.setdefault(label, [])
        if fan := next((fan for fan in known if fan.guards.hold(instant).all()), None):
            return fan
        known.append(fan_at(self._core(label), self.atoms, instant, polytopes.MOST_VERTICES))
        return known[-1]

    def _shape(self, group: Group, instant: Instants) -> Shape:
        """A core that only one edge uses just widens that edge, and so does not multiply the vertices."""
        users = Counter(core for parts in group.parts for core in parts)
        fans = {core: self._fan(core, instant) for core in users}
        slacks = {slack for fan in fans.values() for slack in fan.guards.slacks}
        spreads = []
        leads: list[list[Symbolic]] = [[] for _ in group.unknowns]
        for (low, high), parts, own in zip(group.fixed, group.parts, leads, strict=True):
            for core in (core for core in parts if users[core] == 1):
                lows, highs = ([value_of(form, v) for v in fans[core].vertices] for form in parts[core])
                least = min(lows, key=instant.exactly)
                most = max(highs, key=instant.exactly)
                own += filter(None, {*(value - least for value in lows), *(most - value for value in highs)})
                low += least
                high += most
            spreads.append((low, high))
            slacks.update(own)
        vertices = [spreads]
        for core in (core for core in users if users[core] > 1):
            forms = [parts.get(core, ({}, {})) for parts in group.parts]
            shifts = dict.fromkeys(
                tuple((value_of(low, v), value_of(high, v)) for low, high in forms)
                for v in fans[core].vertices
            )
            _check_count(len(vertices) * len(shifts))
            vertices = [_shifted(vertex, shift) for vertex in vertices for shift in shifts]
        slacks.update(slack for vertex in vertices for low, high in vertex for slack in (low, high - low))
        determinants = frozenset().union(*(fan.guards.determinants for fan in fans.values()))
        return Shape(
            list(dict.fromkeys(_points(vertices))),
            Guards(frozenset(filter(None, slacks)), determinants),
            leads,
        )


def _shifted(vertex: list[_Ends], shift: tuple[_Ends, ...]) -> list[_Ends]:
    return [(a[0] + b[0], a[1] + b[1]) for a, b in zip(vertex, shift, strict=True)]


def _points(vertices: list[list[_Ends]]) -> Iterator[tuple[Symbolic, ...]]:
    boxes = [[list(dict.fromkeys(ends)) for ends in vertex] for vertex in vertices]
    _check_count(sum(prod(map(len, box)) for box in boxes))
    return (point for box in boxes for point in product(*box))


def _check_count(vertices: int) -> None:
    if vertices > polytopes.MOST_VERTICES:
        raise TooManyVertices
