"""A polytope in as few variables as its equations allow, in exact arithmetic."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from math import inf

import numpy as np

from icthmc_dsl.model.parameters.joint.grouping import connect
from icthmc_dsl.polytope import Affine, Constraint, Range, Region, System
from icthmc_dsl.polytope.system import Terms, bounded, combine, common_range, normalised, over_box, renumbered
from icthmc_dsl.records import dataclass

Ends = tuple[Fraction, Fraction]
_ONE = Fraction(1)


@dataclass(frozen=True, eq=False)
class Reduction:
    ends: dict[int, Ends]  # of the variables that are left, each of which reaches both
    parts: list[tuple[list[int], Region]]  # those that inequalities still join
    forms: list[Affine]  # in the variables that are left

    @classmethod
    def of(cls, system: System, forms: Iterable[Affine]) -> "Reduction":
        """The system must be bounded and not empty."""
        reducer = _Reducer(system)
        ends = reducer.settle()
        cutting = [each for each in reducer.constraints if _cuts(each, reducer.ranges)]
        return cls(ends, list(_parts(reducer.ranges, cutting)), [reducer.resolved(form) for form in forms])


class _Reducer:
    def __init__(self, system: System) -> None:
        self.ranges = list(system.ranges)
        self.constraints = list(system.constraints)
        self._solved: dict[int, Affine] = {}

    def resolved(self, form: Affine) -> Affine:
        while any(variable in self._solved for variable, _ in form.terms):
            parts = [(c, self._solved.get(k) or Affine.variable(k)) for k, c in form.terms]
            form = combine([(_ONE, Affine((), form.constant)), *parts])
        return form

    def settle(self) -> dict[int, Ends]:
        """Inequalities may meet in an equation, which only shows once others are eliminated."""
        while True:
            self._eliminate()
            self._gather()
            if any(each.low == each.high for each in self.constraints):
                continue
            for variables, region in list(_parts(self.ranges, self.constraints)):
                for place, variable in enumerate(variables):
                    self.ranges[variable] = region.extent(Affine.variable(place))
            ends = {k: bounded(each) for k, each in enumerate(self.ranges) if k not in self._solved}
            if all(low < high for low, high in ends.values()):
                return ends

    def _eliminate(self) -> None:
        """The widest term of an equation takes up the slack, as its own ends are the least likely to bind."""
        for variable, (low, high) in enumerate(self.ranges):
            if low is not None and low == high:
                self._solved.setdefault(variable, Affine((), low))
        equations = [each for each in self.constraints if each.low == each.high]
        self.constraints = [each for each in self.constraints if each.low != each.high]
        for equation in equations:
            form = self.resolved(Affine(equation.terms, -(equation.low or Fraction(0))))
            if form.terms:
                variable, factor = max(reversed(form.terms), key=self._reach)
                others = Affine(tuple(term for term in form.terms if term[0] != variable), form.constant)
                self._solved[variable] = combine([(-1 / factor, others)])
                self.constraints.append(Constraint(((variable, _ONE),), *self.ranges[variable]))

    def _reach(self, term: tuple[int, Fraction]) -> Fraction | float:
        low, high = self.ranges[term[0]]
        return inf if low is None or high is None else abs(term[1]) * (high - low)

    def _gather(self) -> None:
        """Multiples of one inequality merge, and one on a single variable narrows its range."""
        found: dict[Terms, list[Range]] = defaultdict(list)
        for constraint in self.constraints:
            terms, ends = normalised(
                self.resolved(Affine(constraint.terms)), (constraint.low, constraint.high)
            )
            if terms:
                found[terms].append(ends)
        self.constraints = []
        for terms, limits in found.items():
            if len(terms) > 1:
                self.constraints.append(Constraint(terms, *common_range(limits)))
            else:
                self.ranges[terms[0][0]] = common_range([self.ranges[terms[0][0]], *limits])


def _cuts(constraint: Constraint, ranges: Sequence[Range]) -> bool:
    """Whether some vertex of the box breaks it."""
    return constraint.reach(ranges) != over_box(Affine(constraint.terms), ranges)


def _parts(ranges: Sequence[Range], constraints: Sequence[Constraint]) -> Iterator[tuple[list[int], Region]]:
    """The independent systems, each with the variables that it renumbers."""
    if not constraints:
        return
    links = np.array([(each.terms[0][0], variable) for each in constraints for variable, _ in each.terms])
    label = connect(len(ranges), *links.T).tolist()
    by_part = defaultdict(list)
    for each in constraints:
        by_part[label[each.terms[0][0]]].append(each)
    for own in by_part.values():
        variables = sorted({variable for each in own for variable, _ in each.terms})
        place = {variable: k for k, variable in enumerate(variables)}
        local = tuple(Constraint(renumbered(each.terms, place), each.low, each.high) for each in own)
        yield variables, Region(System(tuple(ranges[k] for k in variables), local))
