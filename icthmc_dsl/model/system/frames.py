"""A frame with an iteration for each of some states, of which millions share a few values."""

import math

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.formulas.expression import Operation, Variable, evaluate, variables_of
from icthmc_dsl.model.formulas.loops import Frame, Term
from icthmc_dsl.records import dataclass

_WORTH_SHARING = 4  # iterations for each combination of values; with fewer, finding those saves nothing


@dataclass(frozen=True, eq=False)
class StateFrame(Frame):
    """The state's variables stay the narrow integers that they are."""

    def evaluate(self, term: Term) -> NDArray:
        if isinstance(term, Variable):
            return self.values[term.name].astype(np.float64)
        if not isinstance(term, Operation) or not self.size:
            return super().evaluate(term)
        columns = {name: self.values[name] for name in variables_of(term)}
        if not columns or any(column.dtype.kind != "i" for column in columns.values()):
            return super().evaluate(term)
        lows = [int(column.min()) for column in columns.values()]
        widths = [int(column.max()) - low + 1 for column, low in zip(columns.values(), lows, strict=True)]
        if math.prod(widths) * _WORTH_SHARING > self.size:
            return super().evaluate(term)
        code = np.zeros(self.size, dtype=np.int64)
        for column, low, width in zip(columns.values(), lows, widths, strict=True):
            code *= width
            code += column
            code -= low
        table = np.bincount(code).astype(np.float64)
        present = np.flatnonzero(table)
        places = zip(columns, lows, np.unravel_index(present, widths), strict=True)
        table[present] = evaluate(term, {name: low + place for name, low, place in places}, len(present))
        return table[code]
