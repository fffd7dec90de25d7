"""The map from a point or a box of parameters to the problem that it leaves."""

from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.chain.curves import Curves
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import blocks_on
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Box:
    """Some values of the parameters, by the rates that they allow. A point has equal ends."""

    edges: Bools  # those that it restricts, with the whole of any block; the others stay as they are
    lower: Floats  # regimes x edges
    upper: Floats
    initial: Floats | None  # one distribution, or one for each subject; None keeps the initial set
    curves: Curves | None = None  # of the rates that follow time, as `Regimes` has them

    def restrict(self, problem: Problem) -> Problem:
        if self.edges.any():
            whole, is_kept = problem.rates, ~self.edges
            lower, upper = (
                self._narrowed(whole, self.lower, whole.lower),
                self._narrowed(whole, self.upper, whole.upper),
            )
            curves = whole.curves and whole.curves.overlaid(self.edges, self.curves)
            if curves and not curves.count.any():
                curves = None
            blocks = [each and blocks_on(is_kept, each) for each in whole.blocks]
            problem = problem.with_rates(
                replace(whole, lower=lower, upper=upper, blocks=blocks, curves=curves)
            )
        return problem if self.initial is None else problem.starting_from(self.initial)

    def _narrowed(self, whole: Regimes, ends: Floats, kept: Floats) -> Floats:
        """The ends around a curve must go on enclosing it."""
        clipped = ends.clip(whole.lower, whole.upper)
        if self.curves:
            clipped = np.where(self.curves.count > 0, ends, clipped)
        return np.where(self.edges, clipped, kept)
