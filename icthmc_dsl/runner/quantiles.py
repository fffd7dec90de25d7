"""Quantiles of a wait: where the bounds on the chance that it is over reach p (docs/method.md, "Quantiles").

Each case has two searches. Search `2 * case` is for the lower quantile, and so follows the upper chance.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.events import Not, Visit
from icthmc_dsl.model.queries.questions import EVENT, QUANTILE, Event, Quantile
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.runner.bracketing import TIMES_THE_TOLERANCE, Signs, bracket
from icthmc_dsl.runner.likeliest import Round

# Each stage looks this many times further from the guess. A wait that is far too long may be dear to ask.
_REACHES = 2.0 ** np.array([8, 16, 32, 128, 900])
_CLOSER = 1e-3  # of the error, for a second look at a chance that is too near p
_SHORTEST = 1e-300
_MARGIN = 0.98  # of the precision; the rest is for rounding the waits
# The bounds that a probe needs: both, or one search's.
_SIDES: tuple[Literal["lower", "upper"] | None, ...] = (None, "upper", "lower")


def quantiles(
    problem: Problem, cases: Cases, tol: float, solve: Round, wide: Answers | None = None
) -> Answers:
    """The cases are posed. `wide` has bounds that hold already, if `solve` is for constant rates."""
    if not len(cases.subject):
        return solve(as_events(cases))
    search = _Search(problem, cases, tol, solve, wide)
    search.run()
    return search.answers()


def tolerance_for(parts: Sequence[Cases], tol: float) -> float:
    """A formula is asked to be no closer than the quantiles in it."""
    return TIMES_THE_TOLERANCE * tol if any(each.kind is QUANTILE for each in parts) else tol


def as_events(cases: Cases, waits: Floats | float = 0.0) -> Cases:
    """Whether each wait is over by then. Any other kind of query stays as it is."""
    if cases.kind is not QUANTILE:
        return cases
    count = len(cases.subject)
    return _events(cases, waits, np.zeros(count, dtype=bool), np.ones(count), np.zeros(count, dtype=np.int64))


def _events(cases: Cases, waits: Floats | float, is_negated: Bools, unit: Floats, side: Ints) -> Cases:
    def event(case: int) -> Event:
        asked = cases.questions[cases.question[case]]
        assert isinstance(asked, Quantile)
        visit = Visit(asked.target, 0, 1)
        return Event(Not(visit) if is_negated[case] else visit, asked.span, unit[case], _SIDES[side[case]])

    firsts, question = distinct_rows([cases.question, is_negated, unit, side], len(unit))
    ends = cases.times[:, 0] + waits
    return replace(
        cases,
        kind=EVENT,
        questions=tuple(map(event, firsts.tolist())),
        question=question,
        times=np.column_stack([cases.times[:, 0], ends]),
        threshold=None,
        hidden=cases.hidden and cases.hidden.up_to(ends),
        tails=cases.tails if np.isinf(ends).any() else None,
    )


def _guesses(problem: Problem, cases: Cases, hazard: Floats) -> Floats:
    """When the fastest rate into the target adds up to `hazard`. Few waits are much shorter."""
    from icthmc_dsl.plan.windows import Windows

    rates, begin = problem.rates, cases.times[:, 0]
    targets = [each.target for each in cases.questions if isinstance(each, Quantile)]
    fastest = np.array(
        [rates.upper[:, each[rates.target] & ~each[rates.source]].max(axis=1, initial=0) for each in targets]
    )
    windows = Windows.of(problem, cases)
    case = np.arange(len(begin))
    since = np.zeros(len(begin))
    regime = problem.timeline.regime_at(cases.subject, windows.end)
    if ahead := windows.ahead:
        at = ahead.counts.cumsum() - ahead.counts
        since = np.insert((ahead.times[ahead.places] - begin[ahead.case]).clip(0), at, 0.0)
        regime = np.insert(ahead.regime[ahead.places], at, regime)
        case = case.repeat(ahead.counts + 1)
    lengths = np.where(np.diff(case, append=-1) == 0, np.diff(since, append=0), np.inf)
    guesses = np.full(len(begin), np.inf)
    with np.errstate(all="ignore"):
        speed = fastest[cases.question[case], regime] / hazard[case]
        parts = np.nan_to_num(speed * lengths).clip(0, 1)
        before = parts.cumsum() - parts
        left = (1 - before + before[case.searchsorted(case)]).clip(0) / speed
        np.fmin.at(guesses, case, np.where(left <= lengths, since + left, np.inf))
        # On a grid, so that a row's digits do not depend on the rounding in other rows' sums.
        return np.where(np.isfinite(guesses), 2 ** (np.round(8 * np.log2(guesses)) / 8), 1.0)


class _Search:
    def __init__(
        self, problem: Problem, cases: Cases, tol: float, solve: Round, wide: Answers | None
    ) -> None:
        assert cases.probability is not None
        self._cases = replace(cases, labels={})
        self._solve = solve
        self._precision = TIMES_THE_TOLERANCE * tol
        self._is_constant = wide is not None
        p = cases.probability
        # The smaller of the two chances keeps its digits, so past a half we ask whether the wait goes on.
        self._is_negated = p > 0.5
        self._goal = np.minimum(p, 1 - p)
        self._rounding = np.spacing(p)  # p stands for a decimal
        self._hazard = -np.log1p(-p)
        # A small chance moves by about `goal * precision` over a bracket, and its error is a tenth of that.
        self._unit = np.minimum(10 ** np.floor(np.log10(10 * self._goal)), 1)
        self._begin = cases.times[:, 0].repeat(2)
        self._least = np.maximum(np.abs(np.spacing(self._begin)), _SHORTEST)
        speed = np.bincount(problem.rates.source, problem.rates.upper.max(axis=0, initial=0), 1).max()
        self._most = np.full(len(self._begin), limits.MOST_JUMPS / max(speed, 1.0))
        if cases.tails:  # later rates are known only well enough for the chance of ever arriving
            known = (cases.tails.times - cases.times[:, 0]).repeat(2) * (1 - 1e-12) - 2 * self._least
            self._most = np.where(np.isfinite(known), known.clip(0, self._most), self._most)
        self._guess = _guesses(problem, cases, self._hazard).repeat(2)
        self._low, self._high = np.zeros(len(self._begin)), np.full(len(self._begin), np.inf)
        self._may_never = np.zeros(len(self._begin), dtype=bool)  # the chance's limit is too near p to tell
        self._has_turned = self._may_never.copy()
        self._status = np.full(len(p), Status.LOOSE.value)
        self._impossible_row = np.full(len(p), -1)
        if wide:
            self._start_from(wide)

    def _start_from(self, wide: Answers) -> None:
        """Constant rates often attain these bounds, and then one probe just inside each ends its search."""
        self._status, self._impossible_row = wide.status.copy(), wide.impossible_row.copy()
        self._low, self._high = np.nan_to_num([wide.lower, wide.upper], posinf=np.inf).repeat(2, axis=1)
        inwards = 1 + _MARGIN * self._precision / 2
        ends = np.column_stack([wide.lower * inwards, wide.upper / inwards]).ravel()
        self._guess = np.where((ends > 0) & np.isfinite(ends), ends, self._guess)

    def run(self) -> None:
        first = self._guess.clip(self._least, np.maximum(self._most, self._least))
        searches = np.flatnonzero(self._low < self._high)
        for stage, reach in enumerate(_REACHES):
            with np.errstate(over="ignore"):
                self._narrow(searches, first[searches], first[searches] / reach, first[searches] * reach)
            if not stage:
                self._try_ends(self._open(searches))
            searches = self._open(searches)

    def _open(self, searches: Ints) -> Ints:
        """Those that have found only one end."""
        low, high = self._low[searches], self._high[searches]
        return searches[(low < high) & ((low == 0) | np.isinf(high)) & ~self._has_turned[searches]]

    def _try_ends(self, searches: Ints) -> None:
        """A wait of 0, and one without end."""
        if len(short := searches[self._low[searches] == 0]):
            self._high[short[self._signs(short, np.zeros(len(short))).is_after]] = 0
        if len(long := searches[np.isinf(self._high[searches])]):
            signs = self._signs(long, np.full(len(long), np.inf))
            self._low[long[signs.is_before]] = np.inf
            self._may_never[long] = ~(signs.is_before | signs.is_after)

    def _narrow(self, searches: Ints, guess: Floats, least: Floats, most: Floats) -> None:
        def probe(rows: Ints, waits: Floats) -> Signs:
            own = searches[rows]
            signs = self._signs(own, waits)
            is_impossible = self._impossible_row[own // 2] >= 0
            self._low[own[signs.is_before]] = waits[signs.is_before]
            self._high[own[signs.is_after]] = waits[signs.is_after]
            self._low[own[is_impossible]] = np.inf
            # Where no later time can be proved either, a doubt turns the search back.
            turns = self._may_never[own] & ~signs.is_before
            self._has_turned[own[turns & (self._low[own] > 0)]] = True
            return Signs(
                signs.is_before | is_impossible, signs.is_after | turns | is_impossible, signs.excess
            )

        low, high = self._low[searches], self._high[searches]
        guess = np.where(guess < low, 2 * low, np.where(guess > high, high / 2, guess))
        least, most = np.maximum(least, self._least[searches]), np.minimum(most, self._most[searches])
        bracket(probe, low, high, guess, _MARGIN * self._precision, slope=1.0, least=least, most=most)

    def _signs(self, searches: Ints, waits: Floats) -> Signs:
        signs, is_loose = self._ask(searches, waits, 1.0)
        if len(again := np.flatnonzero(~(signs.is_before | signs.is_after | is_loose))):
            for old, new in zip(signs, self._ask(searches[again], waits[again], _CLOSER)[0], strict=True):
                old[again] = new
        return signs

    def _ask(self, searches: Ints, waits: Floats, closeness: float) -> tuple[Signs, Bools]:
        """A case's two searches share a probe while they agree, as a precise chain's always do."""
        case = searches // 2
        is_new = np.append(True, (case[1:] != case[:-1]) | (waits[1:] != waits[:-1]))
        which, asked = is_new.cumsum() - 1, case[is_new]
        is_upper = (searches % 2 == 0) != self._is_negated[case]
        side = np.where((np.bincount(which) > 1) | self._is_constant, 0, 2 - is_upper[is_new])
        found = self._solve(
            _events(
                self._cases.take(asked),
                waits[is_new],
                self._is_negated[asked],
                closeness * self._unit[asked],
                side,
            )
        )
        np.minimum.at(self._status, asked, found.status)
        self._impossible_row[asked] = found.impossible_row
        lower, upper, error = found.lower[which], found.upper[which], found.error[which]
        least = np.where(is_upper, np.nextafter(upper - error, -1), lower)
        most = np.where(is_upper, upper, np.nextafter(lower + error, 2))
        is_precise = (side[which] == 0) & (upper - lower <= error)
        middle = np.where(is_precise, lower + upper, least + most) / 2
        is_settled = (found.status[which] == Status.LOOSE) | (found.status[which] == Status.IMPOSSIBLE)
        return self._compared(case, least, most, middle), is_settled

    def _compared(self, case: Ints, least: Floats, most: Floats, middle: Floats) -> Signs:
        """The guide is the logarithm of the cumulative hazard, which is a line for a Weibull wait."""
        is_negated, goal, rounding = self._is_negated[case], self._goal[case], self._rounding[case]
        is_less, is_more = most < goal - rounding, least > goal + rounding
        with np.errstate(all="ignore"):
            excess = np.log(-np.where(is_negated, np.log(middle), np.log1p(-middle)) / self._hazard[case])
        return Signs(
            np.where(is_negated, is_more, is_less),
            np.where(is_negated, is_less, is_more),
            np.where(np.isfinite(excess), excess, np.nan),
        )

    def _waits(self, asked: Floats, outwards: float) -> Floats:
        """What was proved holds at the rounded sum of the beginning and the wait."""
        waits = ((self._begin + asked) - self._begin) * (1 + outwards * 2.0**-51)
        return waits.reshape(-1, 2)

    def answers(self) -> Answers:
        low, high = self._waits(self._low, -1), self._waits(self._high, 1)
        widths = np.subtract(high, low, out=np.zeros(low.shape), where=high != low) * (1 + 2.0**-50)
        is_loose = ((widths > self._precision * low) | np.isinf(widths)).any(axis=1)
        is_impossible = self._impossible_row >= 0
        # A chance that misses its own tolerance may still decide, but then it hides the status.
        if len(hidden := np.flatnonzero((self._status == Status.LOOSE) & ~is_loose & ~is_impossible)):
            self._status[hidden] = self._solve(as_events(self._cases.take(hidden))).status
        status = np.select([is_impossible, is_loose], [Status.IMPOSSIBLE, Status.LOOSE], self._status)
        numbers = [low[:, 0], high[:, 1], widths.max(axis=1), high[:, 0], low[:, 1]]
        lower, upper, error, *inner = np.where(is_impossible, np.nan, numbers)
        found = Answers(lower, upper, error, status, self._impossible_row)
        if not self._is_constant:
            return found
        least, most = np.where(inner[0] > inner[1], inner[0] / 2 + inner[1] / 2, inner)  # of one value
        is_known = ~is_loose | (inner[0] <= inner[1])
        least, most = np.where(is_known, [least, most], np.nan)
        return found.with_columns(attained_lower=least, attained_upper=most)
