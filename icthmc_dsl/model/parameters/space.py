"""The parameter space: the uncertain numbers of a chain in coordinates, which run from 0 to 1."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.parameters.box import Box
from icthmc_dsl.model.parameters.coordinates.algebra import table
from icthmc_dsl.model.parameters.coordinates.allocation import Coordinates, Coupling, Form
from icthmc_dsl.model.parameters.coordinates.distributions import distribution_forms, is_small
from icthmc_dsl.model.parameters.coordinates.forms import Influence
from icthmc_dsl.model.parameters.coordinates.initial import Initial, InitialClauses
from icthmc_dsl.model.parameters.coordinates.linked import Linked
from icthmc_dsl.model.parameters.coordinates.rates import Rates, products
from icthmc_dsl.model.parameters.coordinates.sharing import Section
from icthmc_dsl.model.parameters.copies import Copies
from icthmc_dsl.model.parameters.joint import Clause, Joint
from icthmc_dsl.model.parameters.numbers import Numbers
from icthmc_dsl.model.segments.members import MovingRates
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.records import dataclass

__all__ = ["Coupling", "ParameterSpace"]


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    rates: Rates
    initial: Initial | None  # None leaves the initial sets whole
    initial_sets: int  # how many the problem has
    action_numbers: Sequence[Numbers]  # over the edges of each
    parameters: dict[str, Form]  # those that have coordinates, or are precise and in use
    couplings: list[Coupling]
    ratio: Floats  # of each coordinate's greatest value to its least, if that is positive; else 1
    is_pooled: Bools  # whether the coordinate stands for one unknown under each variant of its edge

    @classmethod
    def of(
        cls, chain: Chain, problem: Problem, with_initial: bool = False, parameters: Collection[str] = ()
    ) -> "ParameterSpace":
        """The `parameters` get coordinates even if the chain does not use them.

        So does the initial set `with_initial`, and otherwise only if it is tied or is not linear.
        """
        joint = chain.joint
        assert joint is not None
        coordinates = Coordinates()
        timed = None if problem.segments is None else MovingRates(joint, problem.rates, problem.segments)
        starts = problem.own_starts
        has_rule = bool(starts and starts.rule and starts.covariates)
        start = InitialClauses(
            starts.rule if starts and starts.rule and has_rule else joint,
            starts.covariates if starts else {},
            problem,
        )
        wanted = joint.is_rate.copy()
        wanted[[joint.parameters.index(name) for name in parameters]] = True
        wanted[timed.parameters if timed else []] = True
        for clause in (*joint.clauses, *start.nonlinear):
            for unknowns in clause.formula.parameters.values() if clause.formula else ():
                wanted[unknowns] = True
        for clause in products(timed.steady if timed else joint):
            wanted[clause.unknowns] = True
        if start.nonlinear or (with_initial and start.has_parameters):
            wanted |= joint.is_initial
        linked = Linked(_sections(chain, problem, timed, start), wanted, coordinates)
        rates = Rates.of(joint, problem, timed, linked, coordinates)
        initial = None
        if start.nonlinear or linked.has(1, np.flatnonzero(joint.is_initial)).any():
            initial = start.tied(linked, coordinates)
        elif with_initial:
            initial = Initial.untied(problem, coordinates)
        actions = [_action_numbers(action, coordinates) for action in problem.actions]
        if not coordinates.ratio:  # the padding of forms needs one to point to
            coordinates.new(np.zeros(1, dtype=bool))
        sets = len(problem.initial) if problem.initial else 1
        return cls(
            rates, initial, sets, actions, linked.named, [], np.zeros(0), np.zeros(0, bool)
        ).with_coordinates(coordinates)

    @property
    def coordinates(self) -> Coordinates:
        """To which more can be added, for `with_coordinates`."""
        return Coordinates(self.ratio.tolist(), self.is_pooled.tolist(), list(self.couplings))

    def with_coordinates(self, coordinates: Coordinates) -> "ParameterSpace":
        ratio, is_pooled = np.array(coordinates.ratio), np.array(coordinates.is_pooled)
        return replace(self, couplings=coordinates.couplings, ratio=ratio, is_pooled=is_pooled)

    def with_untied_initial(self, problem: Problem, with_initial: bool) -> "ParameterSpace":
        """For a problem whose initial sets are others than ours, and follow no parameter."""
        coordinates = self.coordinates
        initial = Initial.untied(problem, coordinates) if with_initial else None
        return replace(self, initial=initial).with_coordinates(coordinates)

    @property
    def size(self) -> int:
        return len(self.ratio)

    @property
    def regimes(self) -> Regimes:
        return self.rates.regimes

    @property
    def is_narrowed(self) -> Bools:
        return self.rates.is_narrowed

    @property
    def initial_numbers(self) -> Numbers:
        return self.initial.numbers if self.initial else table((self.initial_sets, self.regimes.size), [])

    @cached_property
    def influence(self) -> Influence:
        return self.rates.influence(self.size)

    def are_members(self, points: Floats, copies: Copies) -> Bools:
        """For each copy, whether its point meets the constraints that follow time or are not linear."""
        is_broken = self.rates.breaks_constraints(points, copies.box_of_regime, copies.original_regime)
        is_member = ~copies.meets(is_broken)
        return is_member & _starts(self.initial, points, copies)[1] if self.initial else is_member

    def points(self, points: Floats, copies: Copies) -> Box:
        """Each of the copies at its own point. The actions stay whole."""
        box = self.rates.at(points, copies.box_of_regime, copies.original_regime)
        return replace(box, initial=_starts(self.initial, points, copies)[0]) if self.initial else box

    def boxes(self, low: Floats, high: Floats, copies: Copies) -> Box:
        """Each of the copies in its own box, rounded outwards. The initial set and the actions stay whole."""
        return self.rates.over(low, high, copies.box_of_regime, copies.original_regime)


def _starts(initial: Initial, points: Floats, copies: Copies) -> tuple[Floats, Bools]:
    return initial.at(points, copies.box_of_subject, copies.problem.timeline.initial)


def _sections(
    chain: Chain, problem: Problem, timed: MovingRates | None, start: InitialClauses
) -> list[Section]:
    """The statements that are linear and steady."""

    def linear(joint: Joint, clauses: Sequence[Clause]) -> Joint:
        return replace(joint, clauses=tuple(start.linear(each) for each in clauses if not each.formula))

    joint = timed.steady if timed else chain.joint
    assert joint is not None
    values = timed.steady_values if timed else problem.covariates
    left_out = products(joint)
    sections = [
        Section(linear(joint, [c for c in joint.clauses if c not in left_out]), values, joint.is_rate)
    ]
    if rule := chain.initial_rule:
        own = [clause for clause in rule.clauses if clause not in joint.clauses]
        if rule is not start.joint:  # only its parameters still matter
            own = [c for c in own if not c.covariates and not rule.is_initial[c.unknowns].any()]
        sections.append(Section(linear(rule, own), start.covariates, rule.is_initial))
    return sections


def _action_numbers(action: Rows, coordinates: Coordinates) -> Numbers:
    sets, edges = Regimes.of(action), np.arange(len(action.target))
    if not is_small(sets):
        return table(edges.shape, [])
    forms = distribution_forms(sets, edges, len(edges), coordinates)
    found = table(sets.lower.shape, forms.pieces(sets.lower < sets.upper))
    return replace(found, number=found.number[0])
