"""Infinite horizons for every member in a box: a series, and a proof from its residual."""

from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.graphs import closed_classes
from icthmc_dsl.model.formulas.polynomials import Polynomials
from icthmc_dsl.plan.members.tape import Ending
from icthmc_dsl.records import dataclass

MOST_STATES = 300  # each box inverts a dense matrix
_POLICY_ROUNDS = 4  # for the slowest member; a poor guess fails the check, and only costs a split
_ROUNDING = 2.0**-48
_NUDGE = 1e-15  # of the fastest rate, on the diagonal, so that no guess meets a singular matrix


@dataclass(frozen=True, eq=False)
class EndlessChain:
    """The edges that may exist in an ending, for all endings that differ only in their rates."""

    ending: Ending

    @cached_property
    def edges(self) -> Ints:
        return np.flatnonzero(self.ending.chain.lower)

    @cached_property
    def _source(self) -> Ints:
        return self.ending.chain.source[self.edges]

    @cached_property
    def _target(self) -> Ints:
        return self.ending.chain.target[self.edges]

    @cached_property
    def _classes(self) -> tuple[Ints, Bools]:
        """The first state of each state's class, and whether that is closed."""
        label, is_closed = closed_classes(self.ending.chain.size, self._source, self._target)
        return np.unique(label, return_index=True)[1][label], is_closed

    def values(self, rates: Polynomials, low: Floats, high: Floats, uncertain: Polynomials) -> Polynomials:
        """Boxes x states, from the boxes x edges of the rates and of their ranges.

        An average may have `uncertain` amounts, as boxes x states.
        """
        size = self.ending.chain.size
        function = self.ending.function
        amounts = np.zeros(len(self.edges)) if function.edges is None else function.edges[self.edges]
        system = _System(size, self._source, self._target, rates, low, high)
        values = np.zeros((len(low), size, rates.basis.size))
        if self.ending.discount:
            return system.solved(
                values, np.ones(size, dtype=bool), function.states, amounts, self.ending.discount
            )
        first, is_closed = self._classes
        if not self.ending.is_average:
            return system.solved(values, ~is_closed, function.states, amounts, 0.0)
        reward = uncertain if len(uncertain) else function.states
        values, errors = system.averages(first, is_closed, reward, amounts)
        found = system.solved(values, ~is_closed, np.zeros(size), 0 * amounts, 0.0)
        errors = np.where(is_closed, errors, errors.max(axis=1, keepdims=True))
        return Polynomials.checked(rates.basis, found.coefficients, found.remainder + errors.ravel())


@dataclass(frozen=True, eq=False)
class _System:
    size: int
    source: Ints
    target: Ints
    rates: Polynomials
    low: Floats
    high: Floats

    @property
    def _centre(self) -> Floats:
        return self.rates.coefficients[:, 0, 0].reshape(self.low.shape).clip(self.low, self.high)

    def solved(
        self, values: Floats, is_free: Bools, reward: Floats, amounts: Floats, discount: float
    ) -> Polynomials:
        """Solves `reward + Q v - discount v = 0` in the free states. The others keep their values."""
        errors = np.zeros(values.shape[:2])
        if is_free.any():
            inverse = np.linalg.inv(self._matrix(self._centre, is_free, discount))
            for _ in range(self.rates.basis.order + 1):  # each round makes one more order right
                residual = self._residual(values, reward, amounts, discount, values)
                values[:, is_free] += inverse @ residual.coefficients.reshape(values.shape)[:, is_free]
            residual = self._residual(values, reward, amounts, discount, values)
            sizes = _magnitude(residual).reshape(errors.shape)
            errors[:, is_free] = self._accumulated(sizes[:, is_free], is_free, discount)
        return Polynomials.checked(self.rates.basis, values.reshape(-1, 1, values.shape[2]), errors.ravel())

    def averages(
        self, first: Ints, is_closed: Bools, reward: Floats | Polynomials, amounts: Floats
    ) -> tuple[Floats, Floats]:
        """In a closed class the average lies within the range of `reward + Q h`, whatever h is."""
        is_first = first == np.arange(self.size)
        matrix = self._matrix(self._centre, is_closed, 0.0)
        # A class's first state has h = 0, so its column can stand for the average.
        matrix[:, :, is_first[is_closed]] = first[is_closed, None] == np.flatnonzero(is_first & is_closed)
        inverse = np.linalg.inv(matrix)
        unknowns = np.zeros((len(matrix), self.size, self.rates.basis.size))

        def residual() -> Polynomials:
            return self._residual(unknowns * ~is_first[:, None], reward, amounts, 1.0, unknowns[:, first])

        for _ in range(self.rates.basis.order + 1):
            unknowns[:, is_closed] += inverse @ residual().coefficients.reshape(unknowns.shape)[:, is_closed]
        errors = np.zeros(unknowns.shape[:2])
        np.maximum.at(errors.T, first, _magnitude(residual()).reshape(errors.shape).T)
        return unknowns[:, first] * is_closed[:, None], np.where(is_closed, errors[:, first], 0)

    def _matrix(self, rates: Floats, is_free: Bools, discount: float) -> Floats:
        """`discount - Q` among the free states."""
        matrix = np.zeros((self.size, self.size, len(rates)))
        np.add.at(matrix, (self.source, self.source), rates.T)
        np.subtract.at(matrix, (self.source, self.target), rates.T)
        diagonal = discount + _NUDGE * self.high.max(axis=1, initial=1e-250)
        return matrix[is_free][:, is_free].transpose(2, 0, 1) + diagonal[:, None, None] * np.eye(
            is_free.sum()
        )

    def _residual(
        self, values: Floats, reward: Floats | Polynomials, amounts: Floats, factor: float, taken: Floats
    ) -> Polynomials:
        """`reward + Q values - factor * taken`, with the amounts paid on jumps."""
        count = len(values)

        def exact(coefficients: Floats) -> Polynomials:
            flat = coefficients.reshape(-1, 1, values.shape[2])
            return Polynomials.checked(self.rates.basis, flat.copy(), 0 * flat.sum(axis=(1, 2)))

        rise = exact(values[:, self.target]) - exact(values[:, self.source])
        if amounts.any():
            rise = rise + np.tile(amounts, count)
        rows = (self.size * np.arange(count)[:, None] + self.source).ravel()
        gained = reward if isinstance(reward, Polynomials) else np.tile(reward, count)
        total = (self.rates * rise).sums(rows, count * self.size) + gained
        return total - exact(taken) * factor if factor else total

    @np.errstate(all="ignore")
    def _accumulated(self, sizes: Floats, is_free: Bools, discount: float) -> Floats:
        """A bound on the total of `sizes` in the box: a u with `discount u - Q u >= sizes`."""
        is_bounded = np.isfinite(sizes).all(axis=1, keepdims=True)
        sizes = np.where(is_bounded, sizes, 1.0)
        # So that each margin outweighs rounding.
        sizes = sizes + 1e-6 * sizes.max(axis=1, keepdims=True) + 1e-290
        bound = np.zeros((len(sizes), self.size))
        rates = self.low / 2 + self.high / 2
        for _ in range(_POLICY_ROUNDS):
            matrix = self._matrix(rates, is_free, discount)
            bound[:, is_free] = np.linalg.solve(matrix, sizes[..., None])[..., 0]
            rise = bound[:, self.target] - bound[:, self.source]
            tried, rates = rates, np.where(rise > 0, self.high, self.low)
            if (tried == rates).all():
                break
        margin = (discount * bound * (1 - _ROUNDING)).T
        np.subtract.at(margin, self.source, (rates * rise + _ROUNDING * self.size * np.abs(rates * rise)).T)
        margin, bound = margin.T[:, is_free], bound[:, is_free]
        holds = is_bounded & ((margin > 0) & (bound > 0)).all(axis=1, keepdims=True)
        factor = (sizes / margin).max(axis=1, keepdims=True) * (1 + _ROUNDING)
        return np.where(holds, bound * factor, np.inf)


def _magnitude(models: Polynomials) -> Floats:
    low, high = models.range()
    return np.maximum(-low, high)
