"""The lower flow over a gap, as proved pieces of guesses on growing windows."""

import numpy as np

from icthmc_dsl.engine.residual.arnoldi import MOST_VECTORS, SHIFT, Guess, Resolvent, guess_window
from icthmc_dsl.engine.residual.intervals import Intervals
from icthmc_dsl.engine.residual.patience import Patience, TooSlow
from icthmc_dsl.engine.residual.proof import POINTS, ROUNDING, Errors, path_errors
from icthmc_dsl.engine.residual.scale import find_scale
from icthmc_dsl.horizon import Enclosure
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.plan.leaps import FIRST_JUMPS, GROWTH

USUAL_PIECES = 20  # a piece may use one part in this many, plus those so far, of the error that is left
SWITCH_PART = 1 / 8  # of a piece's allowance: a greater defect ends the window
SWITCH_AIM = 0.4  # of the allowance: well between that part and a failure
SWITCH_CAUSE = 0.9  # of a failed piece's error: a greater defect leaves no doubt about the cause
MOST_SHORTENING = 1 / 16  # in one try, as the forecasts of a piece's error are rough
SHORTEST_PIECE = 2.0**-16  # of its window; if that fails, the guess is at fault
SHORTEST_WINDOW = 1e-4  # of the first; only rounding can make one so short fail
PASSES_PER_PIECE = 5  # what fitting and proving one costs, in the resolvent's passes


class Outrun(Exception):
    """There are so many switches that uniformisation would have come further."""


def lower_flow(
    chain: Intervals,
    payoff: Enclosure,
    duration: float,
    error: float,
    floor: float | None,
    patience: Patience,
    has_rival: bool,
) -> Enclosure:
    """The `error` is absolute. With a `floor` it is relative to a scale, which is at least that.

    Only with a rival can it raise Outrun.
    """
    scale, factor = np.ones(chain.rows.size), 1.0
    if floor is not None:
        scale, factor = find_scale(chain, np.maximum(np.abs(payoff.low), floor), duration, patience)
    path = _Path(chain, scale, payoff.low, error / factor, patience)
    # The forecasts are for both bounds. Under a scale, uniformisation would have to cross the whole gap.
    expected = chain.forecast(duration)
    head_start = float(expected.residual if floor is None else expected.uniformisation) / 2
    path.follow(duration, head_start if has_rival else np.inf)
    # The sums of errors are rounded, and so was the payoff when it was scaled.
    unit = scale * factor * (1 + (path.pieces + 8) * ROUNDING)
    margin = 8 * ROUNDING * np.abs(path.values)
    below = path.below + ((payoff.high - payoff.low) / scale).max()
    return Enclosure(path.values - (path.above * unit + margin), path.values + (below * unit + margin))


class _Path:
    def __init__(
        self, chain: Intervals, scale: Floats, values: Floats, error: float, patience: Patience
    ) -> None:
        self.values = values
        self.above = 0.0
        self.below = 0.0
        self.pieces = 0
        self._chain = chain
        self._rows = chain.rows
        self._scale = scale
        self._error = error
        self._patience = patience
        self._time = 0.0
        self._has_choices = chain.has_choices
        self._is_raised = np.zeros(len(chain.tied), dtype=bool)
        self._rate = chain.rates(self._is_raised)

    def follow(self, duration: float, head_start: float) -> None:
        rows = self._rows
        lead = self._patience.seconds - head_start
        window = FIRST_JUMPS / rows.upper_exit.max()
        shortest = SHORTEST_WINDOW * min(window, duration)
        if self._has_choices:
            # Most states start level with their neighbours. This tells which way they will part.
            self._freeze(Resolvent(rows, rows.upper, SHIFT * duration)(self.values, np.inf), 0.0)
        while (began := self._time) < duration:
            if window < shortest:
                raise TooSlow
            if self._patience.seconds < lead - self._chain.forecast(began).uniformisation / 2:
                raise Outrun
            length = min(window, duration - began)
            self._freeze(self.values, self._allowance / length)
            resolvent = Resolvent(rows, self._rate, SHIFT * length, self._scale)
            slope = self._chain.slope(self._rate, self.values)
            guess = guess_window(resolvent, self.values, slope, length, self._allowance)
            self._patience.spend(rows, resolvent.passes + len(guess.basis) + PASSES_PER_PIECE)
            end = duration if guess.reach == duration - began else min(began + guess.reach, duration)
            self._take_pieces(guess, end)
            if self._time == began:
                window = length / GROWTH
            elif self._time < end or guess.reach < length:
                window = max(self._time - began, length / 2)
            elif guess.is_simple:
                window = length * GROWTH**2
            else:
                window = length * (GROWTH if len(guess.basis) < 0.6 * MOST_VECTORS else 2)
            if self._has_choices and began < self._time < duration:
                self._freeze(guess.at(guess.reach), self._allowance / length)

    @property
    def _allowance(self) -> float:
        return (self._error - self.above - self.below) / (USUAL_PIECES + self.pieces)

    def _freeze(self, values: Floats, defect: float) -> None:
        """Take the best rates for these values, where the present ones lose a good part of `defect`."""
        if self._has_choices:
            gains = self._chain.gains(values) / self._scale[self._rows.source]
            self._is_raised = np.where(np.abs(gains) > SWITCH_PART / 4 * defect, gains < 0, self._is_raised)
            self._rate = self._chain.rates(self._is_raised)

    def _take_pieces(self, guess: Guess, end: float) -> None:
        """Up to `end`, or to just past a switch of the best rates."""
        origin = guess.origin
        length = guess.reach / (1 if guess.is_simple else 4)
        while self._time < end and length > SHORTEST_PIECE * guess.reach:
            self._patience.spend(self._rows, PASSES_PER_PIECE)
            until = min(self._time + length, end)
            length = until - self._time
            points, onward = guess.piece(origin, length)
            errors = path_errors(self._chain, self._scale, self._rate, self.values, points, length)
            used = (errors.above + errors.below) / self._allowance
            if not used <= 1:
                length *= self._shortening(errors, used)
                continue
            has_switched = errors.defect > SWITCH_PART * self._allowance
            self.values = points[:, -1].copy()
            self.above += errors.above
            self.below += errors.below
            self.pieces += 1
            self._time = until
            if has_switched:
                return
            origin = onward
            length *= min(0.9 * used ** (-1 / 9), 2.0) if used < 0.3 else 1.0  # the fit's order is 9

    def _shortening(self, errors: Errors, used: float) -> float:
        """For a piece that failed: to just past its switch, if that alone is at fault."""
        if not np.isfinite(used):
            return 0.5
        if errors.defect < SWITCH_CAUSE * (errors.above + errors.below):
            return max(min(used ** (-1 / 6), 0.5), MOST_SHORTENING)  # a rough start lowers the fit's order
        overshoot = np.sqrt(SWITCH_AIM / used)  # the defect grows with its square
        return max(1 - max(errors.past_switch, 1 / POINTS) * (1 - overshoot), MOST_SHORTENING)
