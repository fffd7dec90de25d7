"""Brackets each row's tipping factor: outwards until the verdict tips, and then inwards."""

from dataclasses import replace
from functools import partial

import numpy as np

from icthmc_dsl.diagnostics.catalogue import comparisons
from icthmc_dsl.diagnostics.catalogue import tipping as messages
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.combination import gathered
from icthmc_dsl.model.queries.compound import Compound, Unrolled
from icthmc_dsl.model.queries.questions import TIPPING
from icthmc_dsl.model.queries.tipping import OPENINGS, Opening
from icthmc_dsl.report import Progress
from icthmc_dsl.runner.bracketing import TIMES_THE_TOLERANCE, Signs, bracket
from icthmc_dsl.runner.confidence import at_fitted_values
from icthmc_dsl.runner.findings import Findings, Run
from icthmc_dsl.runner.solver import closer_tolerances
from icthmc_dsl.runner.tipping.drift import Drift, Drifted
from icthmc_dsl.runner.tipping.quantile import as_probability
from icthmc_dsl.runner.tipping.verdict import Verdicts
from icthmc_dsl.runner.verdicts import with_verdicts

_FIRST_FACTOR = 1.25  # near enough to 1 to be cheap, and far enough to show a slope
_ROUGH = 1e-4  # a tolerance that is enough to guide the search, and for a plot
_TIGHTENING = 100  # of the tolerance, where the bounds straddle the threshold
_OVERSHOOT = 1.05  # of a forecast's logarithm, so that the next factor most likely tips the verdict
_LONGEST_STEP = np.log(4)  # the work grows with the factor, so it must not leap far past the tipping point
_ALWAYS_TRIED = 10  # past this factor the search goes on only while the bound is heading for the threshold
_GREATEST_FACTOR = 1e6
_MARGIN = 0.999  # of the precision; the rest is for rounding
_MOST_DOUBTS = 4  # loose bounds that prove nothing, for a row: each has used up a whole budget of work


def answer_tipping(run: Run, query: Compound) -> Findings:
    if run.specification.fitted:
        run, fitted = at_fitted_values(run, query)
        query = replace(query, parts=fitted.parts)
    formula = query.unrolled(run.observations.cohort)
    with Progress(bool(run.solve.shows_progress), "searching for the tipping point"):
        drift = Drift.of(run, as_probability(formula, query.parts[0].longest_horizon))
        search = _Search(drift)
        search.run()
    found = search.answers()
    notes = query.notes(run.observations.cohort)
    if not run.specification.has_constant_rates and _joins_several(formula):
        notes.append(comparisons.own_processes(query.span, query.name))
    if np.isinf(found.error).any():
        notes.append(messages.not_reached(query.span, query.name))
    arms = replace(formula.rows.arms, common=(TIPPING, formula.rows.arms.common))  # a factor has its own axes
    rows = replace(formula.rows, kind=TIPPING, threshold=None, arms=arms)
    openings = np.full(len(found.lower), partial(_opening, drift), dtype=object)
    return Findings([rows], [found.with_columns(**{OPENINGS: openings})], formula.parts, notes, [])


def _joins_several(formula: Unrolled) -> bool:
    ones = [np.ones(len(each.subject), dtype=np.int64) for each in formula.parts]
    return bool((gathered(formula.node, ones, np.add, 0) > 1).any())


class _Search:
    """The verdict of each row is proved to stand at `low`, and to fail at `high`."""

    def __init__(self, drift: Drift) -> None:
        self._drift = drift
        self._tol = drift.run.tol
        self._rows = np.arange(len(drift.formula.ranges))
        self._first = drift.at_estimates(self._rows, self._tol)
        self._verdicts = Verdicts.of(drift.formula, self._decided())
        self._doubts = np.zeros(len(self._rows), dtype=np.int64)
        self._are_constant = False
        self.low = np.ones(len(self._rows))
        self.high = np.where(self._verdicts.is_decided, np.inf, 1.0)

    def _decided(self) -> np.ndarray:
        threshold = self._drift.formula.rows.threshold
        assert threshold is not None
        answer = with_verdicts(self._first.answers, threshold).columns["answer"]
        for tol in closer_tolerances(self._tol, _TIGHTENING):
            if not len(rows := np.flatnonzero(answer == "undecided")):
                break
            found = self._drift.at_estimates(rows, tol).answers
            answer[rows] = with_verdicts(found, threshold.take(rows)).columns["answer"]
        rows = np.flatnonzero(answer == "undecided")
        if len(rows) and self._drift.run.specification.has_constant_rates:
            # The parts then share the numbers that have no estimates. A wide gap leaves the bounds proved.
            found = self._drift.at(rows, np.ones(len(rows)), self._tol, are_constant=True).answers
            answer[rows] = with_verdicts(found, threshold.take(rows), doubt=0.0).columns["answer"]
        return answer

    def run(self) -> None:
        """Constant rates are among those that may vary, and often tip the verdict at the same factor."""
        verdicts = self._verdicts
        self.low[verdicts.is_decided & verdicts.never_tips(self._drift.formula)] = np.inf
        if len(rows := np.flatnonzero((self.low < self.high) & (self._first.answers.upper == 1))):
            self.low[rows[self._drift.is_certain(rows)]] = np.inf
        rows = np.flatnonzero(self.low < self.high)
        self._narrow(rows, np.full(len(rows), _FIRST_FACTOR), max(self._tol, _ROUGH))
        if self._drift.run.specification.has_constant_rates:
            rows = rows[np.isfinite(self.high[rows])]
            factors = self.high[rows]
            self.high[rows] = np.inf
            self._are_constant = True
            self._doubts[:] = 0
            self._narrow(rows, factors, self._tol)

    def _narrow(self, rows: Ints, factors: Floats, tol: float) -> None:
        """It begins with these factors, to this tolerance."""
        guess, slope = self._outwards(rows, factors, tol)
        rows = rows[np.isfinite(self.high[rows])]
        self.low[rows], self.high[rows] = bracket(
            lambda some, factors: self._probe(rows[some], factors, self._tol),
            self.low[rows],
            self.high[rows],
            guess[rows],
            _MARGIN * TIMES_THE_TOLERANCE * self._tol,
            slope=slope[rows],
        )

    def _outwards(self, rows: Ints, factors: Floats, tol: float) -> tuple[Floats, Floats]:
        """Returns a guess of each factor, and the slope of the excess in its logarithm."""
        excess = self._verdicts.signs(self._rows, self._first).excess
        latest = np.zeros(len(excess))
        forecast, slope = np.full((2, len(excess)), np.nan)
        while len(rows):
            places = np.log(factors)
            signs = self._probe(rows, factors, tol)
            tol = max(self._tol, _ROUGH)
            self.low[rows] = np.maximum(self.low[rows], np.where(signs.is_before, factors, 1))
            self.high[rows[signs.is_after]] = factors[signs.is_after]
            with np.errstate(all="ignore"):
                rise = (signs.excess - excess[rows]) / (places - latest[rows])
                forecast[rows] = np.where(rise > 0, places - signs.excess / rise, np.inf)
            is_heading = (forecast[rows] < np.log(_GREATEST_FACTOR)) | (rise > 2 * np.fmax(slope[rows], 0))
            slope[rows], excess[rows], latest[rows] = rise, signs.excess, places
            goes_on = (factors < _ALWAYS_TRIED) | (
                is_heading & signs.is_before & (factors < _GREATEST_FACTOR)
            )
            goes_on &= np.isinf(self.high[rows]) & np.isfinite(self.low[rows])
            rows, places = rows[goes_on], places[goes_on]
            aims = np.maximum(_OVERSHOOT * forecast[rows], _OVERSHOOT**2 * places)
            factors = np.exp(np.minimum(aims, places + _LONGEST_STEP))
        with np.errstate(over="ignore"):
            guess = np.exp(forecast)
        is_inside = (self.low <= guess) & (guess <= self.high)
        return np.where(is_inside, guess, np.sqrt(self.low * self.high)), slope

    def _probe(self, rows: Ints, factors: Floats, tol: float) -> Signs:
        signs = Signs(
            np.zeros(len(rows), dtype=bool), np.zeros(len(rows), dtype=bool), np.full(len(rows), np.nan)
        )
        left = np.flatnonzero(self._doubts[rows] < _MOST_DOUBTS)
        for closer in (tol, *closer_tolerances(tol, _TIGHTENING)):
            if not len(left):
                break
            found = self._drift.at(rows[left], factors[left], closer, self._are_constant)
            own = self._verdicts.signs(rows[left], found)
            for whole, part in zip(signs, own, strict=True):
                whole[left] = part
            self._note_constants(rows[left], found, own)
            is_doubted = ~(own.is_before | own.is_after)
            is_loose = found.answers.status == Status.LOOSE
            self._doubts[rows[left]] += is_doubted & is_loose
            left = left[is_doubted & ~is_loose]
        return signs

    def _note_constants(self, rows: Ints, found: Drifted, signs: Signs) -> None:
        """A value is analytic in the rates, so one that is constant on a box of them is so everywhere."""
        lower, upper = found.answers.lower, found.answers.upper
        has_tails = any(each.tails for each in self._drift.formula.parts)
        self.low[rows[signs.is_before & (lower == upper) & (np.isfinite(lower) | (not has_tails))]] = np.inf

    def answers(self) -> Answers:
        first = self._first.answers
        error = np.subtract(self.high, self.low, out=np.zeros(len(self.low)), where=self.low < self.high)
        is_loose = error > TIMES_THE_TOLERANCE * self._tol * self.low
        is_loose |= ~self._verdicts.is_decided & (first.status == Status.LOOSE)
        status = np.where(first.status == Status.LOOSE, Status.OK.value, first.status)
        status = np.where(is_loose, Status.LOOSE.value, status)
        impossible_row = first.impossible_row.copy()
        if len(rows := np.flatnonzero(status == Status.IMPOSSIBLE)):
            # A row is blamed only if no process of the stated model can produce it.
            stated = self._drift.at_estimates(rows, self._tol, self._drift.stated)
            impossible_row[rows] = stated.answers.impossible_row
        lower, upper, error = np.where(status == Status.IMPOSSIBLE, np.nan, [self.low, self.high, error])
        return Answers(lower, upper, error, status, impossible_row, {"answer": self._verdicts.answer})


def _opening(drift: Drift, row: int, factors: Floats) -> Opening:
    """For a plot, which alone needs it."""
    rows = drift.formula.rows
    assert rows.threshold is not None
    first = drift.at_estimates(np.array([row]), _ROUGH).answers
    rest = drift.at(np.full(len(factors), row), factors, _ROUGH, drift.run.specification.has_constant_rates)
    both = Answers.join([first, rest.answers])
    threshold = float(rows.threshold.values[row])
    return Opening(np.append(1.0, factors), both.lower, both.upper, threshold, rows.kind)
