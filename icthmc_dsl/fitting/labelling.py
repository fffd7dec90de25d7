"""The numbers that some subjects' steps use, in one array that is filled anew for each evaluation."""

from dataclasses import replace

import numpy as np

from icthmc_dsl.engine.likelihood.tables import Values
from icthmc_dsl.fitting.slopes import Differentiable
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.parameters.coordinates.algebra import taken
from icthmc_dsl.model.parameters.numbers import KNOWN, Formulas, Numbers


def only(numbers: Numbers, number: Ints) -> Numbers:
    """A part of a table, with just the entries that it uses."""
    is_formula = number != KNOWN
    used, place = np.unique(number[is_formula], return_inverse=True)
    own = np.full(number.shape, KNOWN)
    own[is_formula] = place
    firsts = np.cumsum([0, *(each.size for each in numbers.formulas)])
    cuts = used.searchsorted(firsts)
    kinds = np.flatnonzero(np.diff(cuts)).tolist()
    return Numbers(own, [taken(numbers.formulas[k], used[cuts[k] : cuts[k + 1]] - firsts[k]) for k in kinds])


def at_positions(numbers: Numbers, regime: Ints, position: Floats) -> Numbers:
    """A line for each pair of a regime and a place in its segment, from -1 to 1."""
    number = numbers.number[regime]
    own = np.full(number.shape, KNOWN)
    formulas: list[Formulas] = []
    first = count = 0
    for each in numbers.formulas:
        line, edge = np.nonzero((number >= first) & (number < first + each.size))
        entry = number[line, edge] - first
        first += each.size
        if each.growing and each.radius is not None:
            shift = each.radius[entry] * position[line]
            each = taken(each, entry)
            grown = {name: each.known[name] + shift for name in each.growing & each.known.keys()}
            each = replace(each, known={**each.known, **grown})
            entry = np.arange(each.size)
        own[line, edge] = count + entry
        formulas.append(each)
        count += each.size
    return Numbers(own, formulas)


class Labelling:
    def __init__(self) -> None:
        self.count = 0
        self._values: list[Floats] = []
        self._coordinates: list[Ints] = []  # each is labels x terms
        self._formulas: list[tuple[int, int, Differentiable]] = []  # with their first labels and slopes
        self._slope_count = 0

    def of_table(self, numbers: Numbers, known: Floats) -> Ints:
        labels = self.count + numbers.number
        for each in map(Differentiable, numbers.formulas):
            self._formulas.append((self.count, self._slope_count, each))
            self.new(np.zeros(each.size), each.coordinate)
        is_known = numbers.number == KNOWN
        values, which = np.unique(known[is_known], return_inverse=True)
        labels[is_known] = self.new(values, np.zeros((len(values), 0), np.int64))[which]
        return labels

    def new(self, values: Floats, coordinates: Ints) -> Ints:
        self._values.append(values)
        self._coordinates.append(coordinates)
        self._slope_count += coordinates.size
        self.count += len(values)
        return np.arange(self.count - len(values), self.count)

    def blank(self) -> Values:
        """With the known values in place."""
        counts = np.concatenate([[0], *(np.full(len(each), each.shape[1]) for each in self._coordinates)])
        coordinate = np.concatenate([each.ravel() for each in self._coordinates])
        return Values(np.concatenate(self._values), counts.cumsum(), coordinate, np.zeros(0))

    def filled(self, blank: Values, numbers: Floats) -> Values:
        values, slopes = blank.value.copy(), np.zeros(self._slope_count)
        with np.errstate(all="ignore"):
            for label, slope, each in self._formulas:
                own = slopes[slope : slope + each.coordinate.size].reshape(each.coordinate.shape)
                each.fill(numbers, values[label : label + each.size], own)
        slopes[~np.isfinite(slopes)] = 0  # as in `0 ^ x`, or where the number itself is ruled out
        return blank._replace(value=values, slope=slopes)
