"""What the visits of the living recorded, and what the model expects at those same visits."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from icthmc_dsl.data.cohort.likelihood import has_reading, of_state, taken
from icthmc_dsl.data.cohort.lines import RowReadings
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Bools, Floats, Ints, after_last, distinct_rows
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.outputs.distribution import Ranges
from icthmc_dsl.model.outputs.kinds import with_plain_points
from icthmc_dsl.model.outputs.readings import Among, Between, Column, Reading, Value
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.timeline import NO_ROW
from icthmc_dsl.records import dataclass
from icthmc_dsl.report.model_check import Prevalence
from icthmc_dsl.runner.model_check.follow_up import GRID, FollowUp
from icthmc_dsl.runner.model_check.forecast import Forecast
from icthmc_dsl.runner.model_check.survival import Z

_FEWEST_WINDOWS, _MOST_WINDOWS = 4, 12  # enough to show a trend, and few enough for a small panel
_FEWEST_VISITS = 5  # in a window: fewer would be noise
# Of a reading in each state, in all and for each value of the covariates. The mean's error is then at most
# about a quarter of the margin's standard deviation.
_DRAWS, _FEWEST_DRAWS = 200_000, 16


@dataclass(frozen=True, eq=False)
class _Visits:
    """The readings of one quantity that are compared."""

    places: Ints  # among those that were offered
    times: Floats
    window: Ints
    living: Floats  # visits x states

    def compared(
        self, title: str, is_share: bool, seen: Floats, mean: Floats, variance: Floats
    ) -> Prevalence:
        counts = np.bincount(self.window)
        times, observed, expected, spread = (
            np.bincount(self.window, each) / counts for each in (self.times, seen, mean, variance)
        )
        margin = Z * np.sqrt(np.maximum(spread, 0) / counts) + is_share / (2 * counts)  # counts are whole
        return Prevalence(title, is_share, times, observed, expected, margin)


def prevalences(
    specification: Specification, follow_up: FollowUp, forecast: Forecast, readings: Sequence[RowReadings]
) -> list[Prevalence]:
    chain, timeline = specification.chain, forecast.timeline
    is_living = (follow_up.cohort.log_likelihood[:, ~follow_up.final] > -np.inf).any(axis=1)
    point_of_row = np.full(len(follow_up.is_visit), -1)
    point_of_row[timeline.row[timeline.row != NO_ROW]] = np.flatnonzero(timeline.row != NO_ROW)
    point_of_row[~(follow_up.is_visit & is_living)] = -1
    found: list[Prevalence] = []
    is_history = chain.exact[chain.rates.target].all()
    if is_history:
        found += _state_shares(chain.states, *_states_on_grid(follow_up, forecast), follow_up, forecast)
    elif (state := _gathered(readings, "state", (), point_of_row)) is not None:
        column, _, points = state
        found += _state_shares(chain.states, of_state(column, chain.states) == 0, points, follow_up, forecast)
    for output in specification.outputs:
        for name in output.components:
            if (read := _gathered(readings, name, output.covariates, point_of_row)) is None:
                continue
            column, covariates, points = read
            if (visits := _chosen(points, follow_up, forecast)) is None:
                continue
            column = taken(with_plain_points(column), visits.places)
            covariates = {key: values[visits.places] for key, values in covariates.items()}
            if output.takes_any_number:
                found += _means(output, name, column, covariates, visits)
            else:
                found += _label_shares(output, column, covariates, visits)
    return found


def _gathered(
    readings: Sequence[RowReadings], name: str, needed: Iterable[str], point_of_row: Ints
) -> tuple[Column, dict[str, Floats], Ints] | None:
    """A quantity's readings at visits, from the table or else from `observe` lines, with their points."""
    for columns, covariates, row in readings:
        if name not in columns:
            continue
        if len(kept := np.flatnonzero(has_reading(columns[name]) & (point_of_row[row] >= 0))):
            values = {key: covariates[key][kept] for key in needed}
            return taken(columns[name], kept), values, point_of_row[row[kept]]
    return None


def _states_on_grid(follow_up: FollowUp, forecast: Forecast) -> tuple[Bools, Ints]:
    """Where every jump is recorded there need be no visits: the last reading still holds at any time."""
    timeline, cohort = forecast.timeline, follow_up.cohort
    points = np.flatnonzero((forecast.on_grid > 0) & (forecast.on_grid % (GRID // _MOST_WINDOWS) == 0))
    subject = follow_up.subjects[timeline.subject[points]]
    firsts = cohort.offsets[subject]
    after = after_last(cohort.is_reading, firsts, cohort.search_rows(subject, timeline.times[points]))
    allows = cohort.log_likelihood[after - 1] > -np.inf
    # Before the first row nothing has happened yet, so the subject is where it started.
    starting = forecast.living[timeline.offsets[timeline.subject[points]]] > 0
    allows = np.where((after > firsts)[:, None], allows, starting)
    is_known = (allows.sum(axis=1) == 1) & ~allows[:, follow_up.final].any(axis=1)
    return allows[is_known], points[is_known]


def _chosen(points: Ints, follow_up: FollowUp, forecast: Forecast) -> _Visits | None:
    """Each subject's first in each window, so that those who are seen often weigh no more than the others.

    The errors of sequential forecasts are uncorrelated however visits come about, so there all count.
    """
    if not len(points):
        return None
    places = np.argsort(points, kind="stable")
    subject = forecast.timeline.subject[points[places]]
    times = forecast.timeline.times[points[places]] - follow_up.origins[follow_up.subjects][subject]
    is_first = np.diff(subject, prepend=-1) > 0
    window = _windows(times, times - np.where(is_first, follow_up.entries[subject], np.roll(times, 1)))
    is_kept = is_first | (np.diff(window, prepend=-1) != 0) | follow_up.is_sequential
    counts = np.bincount(window[is_kept], minlength=window.max() + 1)
    is_kept &= counts[window] >= min(_FEWEST_VISITS, counts.max())
    window = np.unique(window[is_kept], return_inverse=True)[1]
    return _Visits(places[is_kept], times[is_kept], window, forecast.living[points[places[is_kept]]])


def _windows(times: Floats, gaps: Floats) -> Ints:
    """As long as most gaps between visits, or those who are seldom seen would be missed."""
    span = np.ptp(times)
    shared, window = np.unique(np.round(times / (span or 1), 9), return_inverse=True)
    if len(shared) <= _MOST_WINDOWS:
        return window
    span = np.quantile(times, 0.98) - times.min() or span  # a few late visits must not stretch every window
    count = int(np.clip(span / max(np.quantile(gaps, 0.8), span / _MOST_WINDOWS), _FEWEST_WINDOWS, None))
    return np.minimum((times - times.min()) / span * count, count - 1).astype(np.int64)


def _state_shares(
    states: Sequence[str], allows: Bools, points: Ints, follow_up: FollowUp, forecast: Forecast
) -> Iterator[Prevalence]:
    tells = ~allows[:, ~follow_up.final].all(axis=1)
    if visits := _chosen(points[tells], follow_up, forecast):
        yield from _shares(states, allows[tells][visits.places], visits.living, visits)


def _label_shares(
    output: Output, column: Column, covariates: Mapping[str, Floats], visits: _Visits
) -> Iterator[Prevalence]:
    labels = sorted(output.labels, key=lambda label: (isinstance(label, str), label))
    count = len(visits.times)
    chances, allows = np.zeros((count, len(labels))), np.zeros((count, len(labels)), dtype=bool)
    for place, label in enumerate(labels):
        alike = Column(np.full(count, np.nan), np.zeros(count, dtype=np.int64), (Among(frozenset([label])),))
        chances[:, place] = (np.exp(output.log_likelihood([alike], covariates)) * visits.living).sum(axis=1)
        allows[:, place] = np.array([*(_holds(each, label) for each in column.readings), False])[column.codes]
        if not isinstance(label, str):
            allows[:, place] |= column.numbers == label
    names = [f"{output.components[0]} = {x if isinstance(x, str) else number(x)}" for x in labels]
    yield from _shares(names, allows, chances, visits)


def _holds(reading: Reading, value: Value) -> bool:
    if isinstance(reading, Among):
        return value in reading.values
    return not isinstance(value, str) and bool(_are_within(reading, np.array(value)))


def _are_within(reading: Reading, values: Floats) -> Bools:
    if isinstance(reading, Between):
        return Ranges.of([reading]).contain(values).reshape(values.shape)
    return np.isin(values, [each for each in reading.values if not isinstance(each, str)])


def _shares(names: Sequence[str], allows: Bools, chances: Floats, visits: _Visits) -> Iterator[Prevalence]:
    """A censored reading is split among its values as the model would: to drop it would favour the others."""
    weights = allows * np.maximum(chances, np.finfo(float).tiny)
    seen = weights / weights.sum(axis=1, keepdims=True)
    occurring = np.flatnonzero((chances > 0).any(axis=0) | (allows.sum(axis=1) == 1) @ allows)
    for value in occurring.tolist() if len(occurring) > 1 else ():
        chance = chances[:, value]
        yield visits.compared(names[value], True, seen[:, value], chance, chance * (1 - chance))


def _means(
    output: Output, name: str, column: Column, covariates: Mapping[str, Floats], visits: _Visits
) -> Iterator[Prevalence]:
    """By seeded draws, which every family can give. A censored reading counts as its expected value."""
    examples, kind = distinct_rows(list(covariates.values()), len(visits.times))
    states = np.flatnonzero(visits.living.any(axis=0))
    living = visits.living[:, states]
    each = max(_DRAWS // len(examples), _FEWEST_DRAWS)
    values = {key: values[examples].repeat(each) for key, values in covariates.items()}
    random = np.random.default_rng(0)
    draws = np.zeros((len(examples), len(states), each))
    for place, state in enumerate(states.tolist()):
        drawn = output.sample(random, np.full(len(examples) * each, state), values)
        numbers = drawn[:, output.components.index(name)]
        if numbers.dtype == object:
            numbers = np.array([np.nan if isinstance(x, str) else x for x in numbers.tolist()])
        draws[:, place] = numbers.reshape(-1, each)

    def moment(scores: Floats, is_counted: Bools, rows: Ints | slice = slice(None)) -> Floats:
        parts = np.where(is_counted, scores, 0).mean(axis=2), is_counted.mean(axis=2)
        total, chance = ((part[kind[rows]] * living[rows]).sum(axis=1) for part in parts)
        return total / np.where(chance > 0, chance, np.nan)

    scorings: dict[str, Callable[[Floats], Floats]] = {name: np.asarray}
    if output.angle_span:  # angles have no plain mean
        scorings = {f"cos({name})": np.cos, f"sin({name})": np.sin}
    for title, score in scorings.items():
        scores, seen = score(draws), score(column.numbers).copy()
        mean = moment(scores, ~np.isnan(draws))
        variance = moment(scores**2, ~np.isnan(draws)) - mean**2
        for code in np.unique(column.codes[np.isnan(seen)]).tolist():
            rows, reading = np.flatnonzero(np.isnan(seen) & (column.codes == code)), column.readings[code]
            seen[rows] = moment(scores, _are_within(reading, draws), rows)
            if isinstance(reading, Between):  # too far out for any draw
                nearest = score(np.clip(mean[rows], reading.low, reading.high))
                seen[rows] = np.where(np.isnan(seen[rows]), nearest, seen[rows])
        if (is_number := np.isfinite(seen + mean)).any():
            window = np.unique(visits.window[is_number], return_inverse=True)[1]
            kept = _Visits(visits.places[is_number], visits.times[is_number], window, living[is_number])
            yield kept.compared(title, False, seen[is_number], mean[is_number], variance[is_number])
