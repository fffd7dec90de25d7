"""Tables of affine forms in the coordinates."""

from collections.abc import Iterator, Sequence

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.parameters.coordinates.algebra import Piece, of_input
from icthmc_dsl.model.parameters.coordinates.allocation import Form
from icthmc_dsl.model.parameters.numbers import Affine
from icthmc_dsl.records import dataclass

ROUNDING = 2.0**-50  # for each term of a form, relative to the sum of their sizes

Influence = tuple[Ints, Ints, Floats]  # triples of an edge, a coordinate, and about how far that moves it


@dataclass(frozen=True, eq=False)
class Forms:
    """Regimes x entries. The terms lie along a last axis, padded with zeros."""

    constant: Floats
    coordinate: Ints
    factor: Floats

    @classmethod
    def fixed(cls, constant: Floats) -> "Forms":
        return cls(constant, np.zeros((*constant.shape, 1), dtype=np.int64), np.zeros((*constant.shape, 1)))

    @classmethod
    def line(cls, forms: Sequence[Form]) -> "Forms":
        everywhere = np.arange(len(forms))
        return cls.fixed(np.zeros((1, len(forms)))).overlaid(0 * everywhere, everywhere, forms)

    def overlaid(
        self, regime: Ints, entry: Ints, forms: Sequence[Form], which: Ints | None = None
    ) -> "Forms":
        """With `forms[which[k]]` in the place of each pair. By default the forms come in turn."""
        if not len(regime):
            return self
        width = max(self.factor.shape[2], *(len(terms) for _, terms in forms))
        own_coordinate, own_factor = np.zeros((len(forms), width), np.int64), np.zeros((len(forms), width))
        for place, (_, terms) in enumerate(forms):
            own_coordinate[place, : len(terms)] = list(terms)
            own_factor[place, : len(terms)] = list(terms.values())
        padding = (0, 0), (0, 0), (0, width - self.factor.shape[2])
        result = Forms(self.constant.copy(), np.pad(self.coordinate, padding), np.pad(self.factor, padding))
        chosen = slice(None) if which is None else which
        result.constant[regime, entry] = np.array([constant for constant, _ in forms])[chosen]
        result.coordinate[regime, entry] = own_coordinate[chosen]
        result.factor[regime, entry] = own_factor[chosen]
        return result

    def over(self, low: Floats, high: Floats, box: Ints, regime: Ints) -> tuple[Floats, Floats, Floats]:
        """The least and greatest values of each pair of a box and a regime, and how far rounding goes."""
        place = box[:, None, None], self.coordinate[regime]
        constant, factor = self.constant[regime], self.factor[regime]
        first = factor * low[place]
        last = first if high is low else factor * high[place]
        least, most = (constant + pick(first, last).sum(axis=2) for pick in (np.minimum, np.maximum))
        return least, most, ROUNDING * (factor.shape[2] + 1) * (np.abs(constant) + np.abs(last).sum(axis=2))

    def enclosure(self, low: Floats, high: Floats, box: Ints, regime: Ints) -> tuple[Floats, Floats]:
        """As `over`, rounded outwards unless the box is a point."""
        least, most, error = self.over(low, high, box, regime)
        return (least, most) if high is low else (least - error, most + error)

    def take(self, regimes: Ints) -> "Forms":
        return Forms(self.constant[regimes], self.coordinate[regimes], self.factor[regimes])

    def at(self, points: Floats, point: Ints, regime: Ints) -> Floats:
        """A value within rounding of 0 is 0, so that a jump which a point forbids stays impossible."""
        values, _, rounding_error = self.over(points, points, point, regime)
        return np.where(values > rounding_error, values, 0)

    def affine(self, regime: Ints, entry: Ints) -> Affine:
        """The forms at these pairs, which are broadcast and then laid out in one line."""
        regime, entry = (each.ravel() for each in np.broadcast_arrays(regime, entry))
        factor = self.factor[regime, entry]
        width = 1 + np.flatnonzero(factor.any(axis=0)).max(initial=0)
        coordinate = self.coordinate[regime, entry] * (factor != 0)
        return Affine(self.constant[regime, entry], coordinate[:, :width], factor[:, :width])

    def pieces(self, chosen: Bools) -> Iterator[Piece]:
        """By their number of terms, so that one long form does not pad all the others."""
        counts = np.count_nonzero(self.factor, axis=2)
        for count in np.unique(counts[chosen]):
            regime, entry = np.nonzero(chosen & (counts == count))
            yield Piece(regime, entry, of_input(self.affine(regime, entry)))

    def influence(self, edges: Ints, weights: Floats | float = 1.0) -> Influence:
        """Entry `k`, times its weight, is part of the rate of `edges[k]`."""
        factor = self.factor * np.asarray(weights)[..., None]
        return np.broadcast_to(edges[:, None], factor.shape).ravel(), self.coordinate.ravel(), factor.ravel()


def joined(parts: Sequence[Influence]) -> Influence:
    edge, coordinate, factor = (np.concatenate(column) for column in zip(*parts, strict=True))
    return edge, coordinate, factor
