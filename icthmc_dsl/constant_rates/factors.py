"""Members whose rates are known ones, each times a factor that is the same in all regimes."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.curves import Curves
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.formulas.expression import Expression, Variable, operation
from icthmc_dsl.model.parameters.box import Box
from icthmc_dsl.model.parameters.coordinates.algebra import Piece, table
from icthmc_dsl.model.parameters.coordinates.forms import Forms
from icthmc_dsl.model.parameters.coordinates.rates import Rates
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.parameters.numbers import Affine, Formulas, Numbers
from icthmc_dsl.model.parameters.scaling import scaled
from icthmc_dsl.records import dataclass

_ROUNDING = 2.0**-48  # so that the forms' rounded ends lie outside the exact ones
_REMAINDER = np.iinfo(np.int64).max  # a coordinate that no box lists, so that it is always left whole


def with_factors(
    numbers: MemberNumbers, known: Regimes, whole: Regimes, reach: Floats, chain: Chain, span: Span
) -> MemberNumbers:
    """A coordinate takes each rate or transition from 1 / reach to reach times itself, within `whole`."""
    owner = np.arange(len(known.target))
    if chain.space and chain.ties_transitions:
        transitions = chain.edge_transition
        owner[: len(transitions)] = len(owner) + chain.space.ties[transitions]
    owners, owner = np.unique(owner, return_inverse=True)
    coordinates = numbers.space.coordinates
    coordinate = coordinates.new(np.zeros(len(owners), dtype=bool), float(reach.max()) ** 2)[owner]
    shape = known.lower.shape
    least = np.broadcast_to((1 - _ROUNDING) / reach[:, None], shape)
    width = reach[:, None] * (1 + _ROUNDING) - least
    factors = Forms(least, np.broadcast_to(coordinate[:, None], (*shape, 1)), width[..., None])
    forms = Forms(least * known.upper, factors.coordinate, (width * known.upper)[..., None])
    rates = _Multiples(whole, forms, (), np.zeros(shape, dtype=np.int64), None, known, factors, span)
    space = replace(numbers.space, rates=rates).with_coordinates(coordinates)
    return replace(numbers, space=space, rates=rates.numbers, rate_variant=rates.variant)


@dataclass(frozen=True, eq=False)
class _Multiples(Rates):
    """Where a rate follows time, its `forms` only tell how far its coordinate moves it."""

    known: Regimes
    factors: Forms
    span: Span

    @cached_property
    def numbers(self) -> Numbers:
        curves = self.known.curves
        is_curved = curves.count > 0 if curves else np.zeros(self.known.lower.shape, dtype=bool)
        pieces = list(self.forms.pieces((self.known.upper > 0) & ~is_curved))
        if curves and is_curved.any():
            pieces.append(self._curved(curves))
        found = table(is_curved.shape, pieces)
        return _WithRemainders(found.number, found.formulas)

    def _curved(self, curves: Curves) -> Piece:
        """The factor times the curve, by Horner's rule."""
        regime, edge = np.nonzero(curves.count)
        curve = curves.first[regime, edge]
        known = {f"c{power}": column for power, column in enumerate(curves.coefficients[curve].T)}
        *lower, highest = map(Variable, known)
        polynomial: Expression = highest
        for coefficient in reversed(lower):
            product = operation(["*"], [polynomial, Variable("s")], self.span)
            polynomial = operation(["+"], [product, coefficient], self.span)
        value = operation(["+"], [polynomial, Variable("remainder")], self.span)
        remainder = curves.remainder[curve]
        inputs = {
            "factor": self.factors.affine(regime, edge),
            "remainder": Affine(-remainder, np.full((len(curve), 1), _REMAINDER), 2 * remainder[:, None]),
        }
        formulas = Formulas(
            operation(["*"], [Variable("factor"), value], self.span),
            known | {"s": np.zeros(len(curve))},
            inputs,
            len(curve),
            frozenset({"s"}),
            np.ones(len(curve)),
        )
        return Piece(regime, edge, formulas)

    def at(self, points: Floats, box: Ints, regime: Ints) -> Box:
        return self._box(scaled(self.known.take(regime), self.factors.at(points, box, regime)))

    def over(self, low: Floats, high: Floats, box: Ints, regime: Ints) -> Box:
        return self._box(scaled(self.known.take(regime), *self.factors.enclosure(low, high, box, regime)))

    def _box(self, rates: Regimes) -> Box:
        return Box(self.is_narrowed, rates.lower, rates.upper, None, rates.curves)


class _WithRemainders(Numbers):
    @cached_property
    def uses(self) -> tuple[Ints, Ints]:
        """A curve's remainder may vary with time, so it is no coordinate of a member."""
        number, coordinate = Numbers(self.number, self.formulas).uses
        return number[coordinate != _REMAINDER], coordinate[coordinate != _REMAINDER]
