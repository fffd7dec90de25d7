"""One member's value, by running its chain forwards with `expm` or an ODE solver."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from stress.constant.models import CALM, STEP, Model

MEMORIES = 4


@dataclass
class Walk:
    """A subject's chain under a member. `z` replaces the covariate from the last reading on."""

    model: Model
    member: dict
    rows: list
    z: float | None = None
    action_times: tuple = ()

    @property
    def last(self):
        return self.rows[-1].time

    @property
    def settled(self):
        """From then on nothing changes, or nobody lives."""
        end = self.model.lifetime(self.member) if self.model.timing == "gompertz" else CALM
        return max(end, self.last, *self._acts) + 1

    @property
    def _acts(self):
        return [*self.model.action_times, *self.action_times]

    def matrix(self, time, within=None):
        """`within` is a time that tells which row's covariate holds."""
        within = time if within is None else within
        z = [self.rows[0], *(row for row in self.rows if row.time <= within)][-1].z
        return self.model.matrix(self.member, self.z if self.z and within >= self.last else z, time)

    def _pieces(self, begin, end, marks=()):
        times = {begin, end, STEP, CALM, *self._acts, *marks, *(row.time for row in self.rows)}
        return pairwise(sorted(time for time in times if begin <= time <= end))

    def _flow(self, vector, a, b, built: Callable):
        """`built` makes the matrix that moves the vector from the rate matrix."""
        if not np.isfinite(vector).all():  # the member cannot produce the readings
            return vector
        if self.model.timing == "constant" or (self.model.timing == "settling" and a >= CALM):
            return vector @ expm(built(self.matrix((a + b) / 2)) * (b - a))

        def slope(time, values):
            return values @ built(self.matrix(min(time, np.nextafter(b, a)), (a + b) / 2))

        return solve_ivp(slope, (a, b), vector, "DOP853", rtol=1e-11, atol=1e-14 * (vector.max() or 1)).y[
            :, -1
        ]

    def joint(self, end, remember=lambda memory, state, time: memory, marks=()):
        """The density of the readings with each memory and state at the end, which is after them all."""
        model, size = self.model, self.model.size

        def noting(time):
            places = [remember(m, x, time) * size + x for m in range(MEMORIES) for x in range(size)]
            return np.eye(MEMORIES * size)[places]

        def lifted(matrix):
            whole = np.zeros((MEMORIES, size, MEMORIES, size))
            whole[range(MEMORIES), :, range(MEMORIES)] = matrix
            return whole.reshape(MEMORIES * size, -1)

        vector = np.append(model.initial(self.member), np.zeros((MEMORIES - 1) * size)) @ noting(0.0)
        for a, b in self._pieces(0.0, end if end < np.inf else max([self.settled, *marks]), marks):
            during = noting((a + b) / 2)
            is_kept = np.ones(size)
            is_kept[-1] = not (model.is_exact and b <= self.last)
            vector = self._flow(vector, a, b, lambda rates, n=during, k=is_kept: lifted(rates * k) @ n)
            for row in (each for each in self.rows if each.time == b):
                if row.is_entry:
                    vector = vector @ lifted(self.matrix(b, a) * np.eye(size)[-1])
                else:
                    vector = vector @ lifted(np.diag(model.likelihood(self.member, row.y)))
            vector = vector @ during
            for _ in range(self._acts.count(b)):
                vector = vector @ lifted(model.action(self.member)) @ during
            vector = vector @ noting(b)
        if end < np.inf:
            return vector
        moves = lifted(self.matrix(self.settled)) @ noting(np.inf)
        np.fill_diagonal(moves, 0)
        return vector @ limit(moves.clip(min=0) - np.diag(moves.clip(min=0).sum(axis=1)))

    def posterior(self, end, *memory):
        joint = self.joint(end, *memory)
        return (joint / joint.sum()).reshape(MEMORIES, -1)

    def total(self, begin, end, reward, paid, discount, stops):
        """With `stops` it is infinite unless they are sure to be reached."""
        size = self.model.size

        def gaining(rates):
            whole = np.zeros((size + 1, size + 1))
            whole[:size, :size] = rates * ~stops[:, None] - discount * np.eye(size)
            whole[:size, size] = (reward + (rates * paid).sum(axis=1)) * ~stops
            return whole

        vector = np.append(self.posterior(begin)[0], 0)
        for a, b in self._pieces(begin, end if end < np.inf else max(self.settled, begin)):
            vector = self._flow(vector, a, b, gaining)
            for _ in range(self._acts.count(b)):
                vector[:size] = vector[:size] @ np.where(
                    stops[:, None], np.eye(size), self.model.action(self.member)
                )
        if end < np.inf:
            return vector[size]
        whole = gaining(self.matrix(self.settled))
        rates, gain, chances = whole[:size, :size], whole[:size, size], vector[:size]
        reaches = np.linalg.matrix_power((rates > 0) | np.eye(size, dtype=bool), size)
        is_lasting = (reaches <= reaches.T).all(axis=1) & (discount == 0)
        if ((chances > 0) @ reaches & is_lasting & (~stops if stops.any() else gain > 0)).any():
            return np.inf
        free = ~is_lasting
        return vector[size] + chances[free] @ np.linalg.solve(-rates[free][:, free], gain[free])


def limit(rates):
    """The transition matrix of an endless time."""
    moves = np.eye(len(rates)) + rates / (2 * np.abs(rates).max() or 1)
    for _ in range(100):
        moves = moves @ moves
        moves /= moves.sum(axis=1, keepdims=True)
    return moves
