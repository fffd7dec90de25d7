"""The rates as formulas of the coordinates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.parameters.box import Box
from icthmc_dsl.model.parameters.coordinates import evaluation
from icthmc_dsl.model.parameters.coordinates.algebra import table
from icthmc_dsl.model.parameters.coordinates.allocation import Coordinates
from icthmc_dsl.model.parameters.coordinates.forms import Forms, Influence, joined
from icthmc_dsl.model.parameters.coordinates.linked import Linked
from icthmc_dsl.model.parameters.coordinates.moving import Moving
from icthmc_dsl.model.parameters.coordinates.statements import Setting, Statement
from icthmc_dsl.model.parameters.coordinates.variants import Ties, lone_intervals
from icthmc_dsl.model.parameters.joint import UNTIED, Clause, Joint, Role
from icthmc_dsl.model.parameters.joint.clauses import named_in
from icthmc_dsl.model.parameters.numbers import KNOWN, Numbers
from icthmc_dsl.model.segments.members import MovingRates
from icthmc_dsl.model.segments.segments import ROUNDING
from icthmc_dsl.model.segments.sums import Values
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Rates:
    """Regimes x edges. Points and boxes come in pairs of a `box` and a `regime`."""

    regimes: Regimes  # each row on its own, which encloses the members
    forms: Forms  # of the rates that have no statement here
    statements: Sequence[Statement]  # those that follow time or are not linear
    variant: Ints
    moving: Moving | None

    @classmethod
    def of(
        cls,
        joint: Joint,
        problem: Problem,
        timed: MovingRates | None,
        linked: Linked,
        coordinates: Coordinates,
    ) -> "Rates":
        regimes = problem.rates
        clauses = [*timed.clauses, *products(timed.steady)] if timed else products(joint)
        edges = np.arange(len(joint.edges))
        steady = timed.steady_ranges if timed else regimes
        is_lone = np.ones(steady.lower.shape, dtype=bool)
        is_lone[:, edges] = ~linked.has(len(steady), joint.edges)

        def columns_of(clause: Clause) -> Ints:
            own = joint.edge_of[clause.subjects]
            return np.asarray(own[own >= 0])

        for clause in clauses:
            is_lone[:, columns_of(clause)] = False
        ties = Ties.of(len(steady.target), ((clause, columns_of(clause)) for clause in joint.clauses))
        forms, variant = lone_intervals(steady, is_lone, ties, coordinates)
        forms = linked.over(forms, joint.edges, edges)
        setting = Setting(len(regimes), problem.covariates, linked.parameters, joint.edge_of)
        if timed:
            forms, variant = forms.take(timed.steady_regime), variant[timed.steady_regime]
            radius = regimes.curves.radius if regimes.curves else np.zeros(len(regimes))
            setting = replace(setting, growing=frozenset(timed.segments.courses.growing), radius=radius)
        statements = [Statement.of(clause, setting, coordinates) for clause in clauses]
        for each in statements:
            row, subject = np.nonzero(each.columns >= 0)
            variant[:, each.columns[row, subject]] = each.variant[:, row]
        moving = Moving.of(timed, linked.parameters, statements[: len(timed.clauses)]) if timed else None
        return cls(regimes, forms, statements, variant, moving)

    @property
    def is_narrowed(self) -> Bools:
        """For each edge. A constraint that follows time may allow no constant rate, so leaves it whole."""
        return ~self.moving.rates.is_bound if self.moving else np.ones(len(self.regimes.target), dtype=bool)

    @property
    def entries(self) -> int:
        """About how many numbers it takes to work out one regime."""
        return self.forms.factor[0].size + (self.moving.rates.entries if self.moving else 0)

    @cached_property
    def numbers(self) -> Numbers:
        wanted = (self.regimes.lower < self.regimes.upper) & self.is_narrowed
        pieces = [piece for each in self.statements for piece in each.pieces(wanted)]
        for piece in pieces:
            wanted[piece.line, piece.column] = False
        return table(wanted.shape, [*self.forms.pieces(wanted), *pieces])

    @cached_property
    def _nonlinear(self) -> Numbers:
        moving = self.moving.rates.clauses if self.moving else []
        own = (each for each in self.statements if each.clause.formula or each.clause not in moving)
        pieces = (piece for each in own for piece in each.pieces())
        return table(self.regimes.lower.shape, pieces)

    @cached_property
    def _nonlinear_edges(self) -> tuple[Ints, Ints]:
        """Those that are steady, and those that follow time."""
        edges = np.flatnonzero(self._nonlinear.number[0] != KNOWN) if self.statements else np.arange(0)
        moves = np.isin(edges, self.moving.rates.edges if self.moving else [])
        return edges[~moves], edges[moves]

    def influence(self, coordinates: int) -> Influence:
        parts = [self.forms.influence(np.arange(len(self.regimes.target)))]
        if self.moving:
            parts.append(self.moving.influence(coordinates))
        if self.statements:
            parts.append(evaluation.influence(self._nonlinear, coordinates))
        return joined(parts)

    def breaks_constraints(self, points: Floats, box: Ints, regime: Ints) -> Bools:
        """For each pair, whether it breaks one that follows time."""
        if not (self.moving and self.moving.rates.relations):
            return np.zeros(len(box), dtype=bool)
        broken = self.moving.rates.broken(regime, *self._moving_at(self.moving, points, box, regime))
        return np.asarray(np.any([is_broken for _, is_broken in broken], axis=0))

    def at(self, points: Floats, box: Ints, regime: Ints) -> Box:
        rates = self.forms.at(points, box, regime)
        if len(steady := self._nonlinear_edges[0]):
            number = self._nonlinear.number[regime][:, steady]
            values = evaluation.values_at(self._nonlinear, number.ravel(), points, box.repeat(len(steady)))
            rates[:, steady] = np.fmax(values, 0).reshape(number.shape)
        found = Box(np.ones(rates.shape[1], dtype=bool), rates, rates, None)
        if not self.moving:
            return found
        _, curves = self._moving_at(self.moving, points, box, regime)
        if len(edges := self._nonlinear_edges[1]):
            curves = self._overlaid(self.moving, curves, self._curves(edges, points, points, box, regime))
        return self.moving.rates.filled(found, regime, [curves])

    def over(self, low: Floats, high: Floats, box: Ints, regime: Ints) -> Box:
        """Rounded outwards."""
        least, most, error = self.forms.over(low, high, box, regime)
        found = Box(self.is_narrowed, least - error, most + error, None)
        if len(steady := self._nonlinear_edges[0]):
            own = self._curves(steady, low, high, box, regime)
            found.lower[:, steady], found.upper[:, steady] = own.least, own.most
        if not (moving := self.moving):
            return found
        inputs = moving.inputs(low, high, box, regime, [least, most])
        ends = moving.rates.over(regime, inputs, moving.shares.over(low, high, box, regime)[:2])
        if len(edges := self._nonlinear_edges[1]):
            own = self._curves(edges, low, high, box, regime)
            widest = [np.full(ends[0].sizes.shape, share) for share in (0.0, 1.0)]
            for side, whole in enumerate(moving.rates.over(regime, inputs, widest)):
                ends[side] = self._overlaid(moving, ends[side], _side(own, side, self._part(moving, whole)))
        return moving.rates.filled(found, regime, ends)

    def _moving_at(self, moving: Moving, points: Floats, box: Ints, regime: Ints) -> tuple[Floats, Values]:
        inputs = moving.inputs(points, points, box, regime, [self.forms.at(points, box, regime)] * 2)[0]
        return inputs, moving.rates.between(regime, inputs, moving.shares.at(points, box, regime))

    def _curves(self, edges: Ints, low: Floats, high: Floats, box: Ints, regime: Ints) -> Values:
        number = self._nonlinear.number[regime][:, edges]
        found = evaluation.curves_over(self._nonlinear, number.ravel(), low, high, box.repeat(len(edges)))
        return Values(*(each.reshape(*number.shape, *each.shape[1:]) for each in found))

    def _part(self, moving: Moving, values: Values) -> Values:
        """Out of all the moving edges, those that are not linear."""
        places = moving.rates.edges.searchsorted(self._nonlinear_edges[1])
        return Values(*(each[:, places] for each in values))

    def _overlaid(self, moving: Moving, values: Values, part: Values) -> Values:
        places = moving.rates.edges.searchsorted(self._nonlinear_edges[1])
        for whole, own in zip(values, part, strict=True):
            whole[:, places] = own
        return values


def products(joint: Joint) -> list[Clause]:
    """The statements on rates that are written out as formulas, and so left out of the linear ones.

    Between ends that follow parameters and covariates a rate takes a share, as its two inequalities for
    each value of the covariates would make one large programme. So does a tied rate, whose share is not
    linear in the parameters.
    """
    is_named = np.zeros(joint.size, dtype=bool)
    is_named[named_in(clause for clause in joint.clauses if clause.is_relation)] = True

    def takes_share(clause: Clause) -> bool:
        is_wide = clause.role is Role.BOUNDS and len(clause.forms) > 1 and not clause.is_plain
        needs_share = bool(clause.covariates) or clause.tie != UNTIED
        return is_wide and needs_share and not is_named[clause.subjects].any()

    return [c for c in joint.clauses if (c.formula or takes_share(c)) and joint.is_rate[c.subjects].all()]


def _side(found: Values, side: int, whole: Values) -> Values:
    """The curve below (0) or above (1) all that the remainder allows, unless the problem's own is closer."""
    sign = 2 * side - 1
    remainder = np.where(np.isfinite(found.remainder), found.remainder, 0)
    coefficients = found.coefficients.copy()
    coefficients[..., 0] += sign * remainder
    sizes = found.sizes + remainder
    spread = np.abs(coefficients[..., 1:]).sum(axis=2) + 2 * ROUNDING * sizes
    middle = coefficients[..., 0]
    shifted = Values(coefficients, ROUNDING * sizes, middle - spread, middle + spread, sizes)
    is_closer = np.isfinite(found.remainder) & (sign * middle < sign * whole.coefficients[..., 0])
    return shifted.where(is_closer & ((side == 1) | (shifted.least > 0)), whole)
