"""The outputs' uncertain numbers in the chain's space: a `param` is shared, and an interval is its own."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from icthmc_dsl import polytope
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.outputs import Imprecise, Output, Part
from icthmc_dsl.model.outputs.varying import is_same
from icthmc_dsl.model.parameters.coordinates.allocation import Coordinates, Form
from icthmc_dsl.model.parameters.coordinates.forms import Forms
from icthmc_dsl.model.parameters.numbers import Affine
from icthmc_dsl.model.parameters.space import ParameterSpace
from icthmc_dsl.records import dataclass

_ZERO: Form = (0.0, {})


def parameters_of(outputs: Sequence[Output], chain: Chain) -> dict[int, str]:
    """Each `param` that the outputs use. The space must give it coordinates even if no rate does."""
    assert chain.joint is not None
    return {
        u: chain.joint.parameters[u] for u in sorted({u for output in outputs for u in output.parameters})
    }


def parameter_forms(space: ParameterSpace, parameters: Mapping[int, str]) -> Affine:
    """An entry for each `param` up to the last of these."""
    count = max(parameters, default=-1) + 1
    return _affine([space.parameters[parameters[u]] if u in parameters else _ZERO for u in range(count)])


def values_at(forms: Affine, points: Floats) -> Floats:
    """Of each entry, at one point or at a line of them."""
    return forms.constant + (forms.factor * points[..., forms.coordinate]).sum(axis=-1)


@dataclass(frozen=True, eq=False)
class OutputCoordinates:
    space: ParameterSpace  # the chain's, with the outputs' own coordinates after those
    outputs: Sequence[Output]
    parameters: Affine
    shares: (
        Affine  # for each uncertain number of the outputs: how far it lies from its lower end to its upper
    )
    of_part: Mapping[Part, Ints]  # the part's `ends` x its states: an entry of `shares`

    @classmethod
    def of(cls, outputs: Sequence[Output], chain: Chain, space: ParameterSpace) -> "OutputCoordinates":
        """The space must hold the `parameters_of` the outputs."""
        coordinates = space.coordinates
        shares: list[Form] = []
        of_part = {}
        for part in (part for output in outputs for part in output.parts if part.ends):
            by_state = [_shares(part, place, coordinates) for place in range(len(part.states))]
            of_part[part] = len(shares) + np.arange(len(part.ends) * len(by_state)).reshape(-1, len(by_state))
            shares += [own[name] for name in part.ends for own in by_state]
        parameters = parameter_forms(space, parameters_of(outputs, chain))
        return cls(space.with_coordinates(coordinates), outputs, parameters, _affine(shares), of_part)

    def members(self, point: Floats) -> dict[Output, Output]:
        """The precise outputs at a point of the space, which must meet its couplings."""
        parameters = dict(enumerate(values_at(self.parameters, point).tolist()))
        cuts = np.cumsum([sum(output.coordinate_counts) for output in self.outputs], dtype=np.int64)
        pieces = np.split(values_at(self.shares, point).clip(0, 1), cuts)
        return {
            output: output.precise(piece, parameters, are_coupled=True)
            for output, piece in zip(self.outputs, pieces, strict=False)
            if output.is_imprecise
        }


def _shares(part: Part, place: int, coordinates: Coordinates) -> dict[object, Form]:
    """Of one state. Probabilities without exact ends are free, since each is placed in what is left."""
    assert isinstance(part.distribution, Imprecise)
    ends = part.ends
    result: dict[object, Form] = {}
    for group in part.distribution.sums:
        ranges = [
            (low[place % len(low)], high[place % len(high)]) for low, high in map(ends.__getitem__, group)
        ]
        widths = [high - low or Fraction(1) for low, high in ranges]
        forms = [
            polytope.Affine(constant=-low / width, terms=((k, 1 / width),))
            for k, ((low, _), width) in enumerate(zip(ranges, widths, strict=True))
        ]
        result |= zip(group, coordinates.place(polytope.System.distributions(ranges), forms), strict=True)
    for name in (name for name in ends if name not in result):
        result[name] = (
            _ZERO if is_same(*ends[name]) else (0.0, {coordinates.new(np.zeros(1, bool)).item(): 1.0})
        )
    return result


def _affine(forms: Sequence[Form]) -> Affine:
    return Forms.line(forms).affine(np.zeros(1, dtype=np.int64), np.arange(len(forms)))
