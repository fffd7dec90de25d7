"""The reachable states of a system, and the firings between them."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.system.system import Transition
from icthmc_dsl.model.system.valuations import Valuations
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class StateSpace:
    """Firing `k` goes from `sources[k]` to `targets[k]` by `transitions[k]`, in order of source.

    Self-loops and parallel firings are kept. Transitions are numbered as in the system, and after those come
    the combinations of synchronised ones that do fire. The three arrays have 32 bits, so widen one
    before multiplying it.
    """

    states: Valuations
    initial: Ints
    sources: NDArray
    targets: NDArray
    transitions: NDArray
    names: tuple[str, ...]  # for each transition; a combination has the name of its synchronisation
    parts: tuple[tuple[Transition, ...], ...]  # for each transition: itself, or one of each party

    def firings_of(self, transition: int) -> NDArray:
        """In order of source."""
        order, offsets = self._by_transition
        return order[offsets[transition] : offsets[transition + 1]]

    @cached_property
    def ties(self) -> Ints:
        """For each transition, the first with the same rate. A partner at rate 1 only enables it."""
        first: dict[tuple[Transition, ...], int] = {}
        rated = (tuple(part for part in parts if part.rate != 1) or parts for parts in self.parts)
        return np.array([first.setdefault(parts, k) for k, parts in enumerate(rated)], dtype=np.int64)

    @cached_property
    def _by_transition(self) -> tuple[NDArray, Ints]:
        narrow = self.transitions.astype(np.min_scalar_type(len(self.parts)))  # which numpy sorts by radix
        counts = np.bincount(self.transitions, minlength=len(self.parts))
        return np.argsort(narrow, kind="stable").astype(np.int32), np.append(0, counts.cumsum())
