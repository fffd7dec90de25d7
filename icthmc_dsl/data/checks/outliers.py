"""Readings that no state makes plausible. One of them outweighs all the others."""

from collections.abc import Callable, Mapping

import numpy as np

from icthmc_dsl.data.cohort.likelihood import readings_at
from icthmc_dsl.data.table import Table
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.diagnostics.catalogue import exact, tables
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.diagnostics.catalogue.wording import MOST_LISTED
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.outputs.kinds import with_plain_points
from icthmc_dsl.model.outputs.readings import Among, Between, Column
from icthmc_dsl.model.specification import Specification

# The chance of a value so far out. A million sound readings reach the first about once in 500 tables.
_ABSURD = np.log(1e-9)
_ODD_FOR_NINES = np.log(1e-4)  # heavy tails make no code absurd, so these get a warning sooner
_MARGIN = 0.05  # 99 is no code where a state gives 100, however precisely
_UNLIKELY = -8.0  # an absurd reading has a log-density below this, unless its scale is under 1e-5
_MOST_JUDGED = 20  # tails are costly, so only the least likely rows are judged
_FAR = 5  # times the other values: 999 is no age beside 95, but may be a load beside 400
_BULK_TAIL = 0.05  # of a column, on each side of its bulk: a few outliers do not move that
_BULK_WIDTHS = 3  # beyond the bulk; for normal readings that is 11 standard deviations out
_RUNS = [float(f"{'9' * whole}.{'9' * part}") for whole in range(1, 11) for part in range(5)]
# 9 is no run, and 9.9 is too ordinary a reading, unless it is negative.
_NINES = np.sort([*(run for run in _RUNS if run >= 99), *(-run for run in _RUNS if run > 9)])


def _are_nines(numbers: Floats) -> Bools:
    return _NINES[_NINES[:-1].searchsorted(numbers)] == numbers


def check_covariate(table: Table, specification: Specification, name: str, values: Floats) -> None:
    """A covariate has no distribution, so a run of nines is judged by the column's other values."""
    is_nines = _are_nines(values) & (not specification.covariates[name].labels)
    others = values[~is_nines & ~np.isnan(values)]
    if not (is_nines.any() and len(others)):
        return
    is_far = (np.abs(values) > _FAR * np.abs(others).max()) | ((values < 0) & (others.min() >= 0))
    is_meant = np.isin(
        values, [code for code in specification.recodings.get(name, ()) if not isinstance(code, str)]
    )
    if len(rows := np.flatnonzero(is_nines & is_far & ~is_meant)):
        found = np.unique(values[rows]).tolist()
        where = "is far from the covariate's other values"
        raise ModelError(tables.missing_value_code(table.place(rows[0]), name, values[rows[0]], found, where))


def check_outliers(
    place: Callable[[int], Place],
    specification: Specification,
    columns: Mapping[str, Column],
    covariates: Mapping[str, Floats],
    log_likelihood: Floats,
    is_table: bool = True,
) -> list[Diagnostic]:
    """Stops at a run of nines, which is a code for a missing value, and warns of the rest."""
    if "outlier" in specification.allowed and not is_table:  # an `observe` line has no `recode`
        return []
    suspects = np.zeros(0, np.int64) if "outlier" in specification.allowed else _least_likely(log_likelihood)
    warnings = []
    for output in specification.outputs:
        for name in filter(columns.__contains__, output.components):
            numbers = with_plain_points(columns[name]).numbers
            _check_entry_codes(place, specification, output, numbers, covariates, log_likelihood, is_table)
            is_nines = _are_nines(numbers)
            if not (len(suspects) or is_nines.any()):
                continue
            rows = np.union1d(suspects, np.flatnonzero(is_nines))
            rows = rows[
                ~np.isnan(numbers[rows]) & ~np.isin(numbers[rows], _declared(output, name, specification))
            ]
            if specification.unfitted and name in specification.unfitted.outputs:
                rows = rows[_stand_apart(numbers[rows], numbers[~is_nines & ~np.isnan(numbers)])]
            nines = rows[is_nines[rows]]
            if len(codes := nines[_log_tail(output, name, numbers, covariates, nines, _MARGIN) < _ABSURD]):
                if not is_table:
                    raise ModelError(tables.observed_code(place(codes[0]), name, numbers[codes[0]]))
                found = np.unique(numbers[codes]).tolist()
                raise ModelError(
                    tables.missing_value_code(
                        place(codes[0]), name, numbers[codes[0]], found, "is absurd in every state"
                    )
                )
            tail = _log_tail(output, name, numbers, covariates, rows)
            # What no state can produce at all is reported as impossible.
            odd = rows[(tail > -np.inf) & (tail < np.where(is_nines[rows], _ODD_FOR_NINES, _ABSURD))]
            if len(odd) and "outlier" not in specification.allowed:
                lines = dict.fromkeys(place(row).span.line for row in odd[: MOST_LISTED + 2])
                warnings.append(tables.outlier(place(odd[0]), name, numbers[odd[0]], [*lines][1:], is_table))
    return warnings


def _check_entry_codes(
    place: Callable[[int], Place],
    specification: Specification,
    output: Output,
    numbers: Floats,
    covariates: Mapping[str, Floats],
    log_likelihood: Floats,
    is_table: bool,
) -> None:
    """`dead: Constant(999)` beside `Poisson(20)` marks no entry, as the living can count 999 too."""
    listed, states = specification.chain.exact, specification.chain.states
    codes = [value for value in output.labels if not isinstance(value, str)]
    is_waived = "outlier" in specification.allowed or specification.has_entry_column
    if is_waived or not (codes and output.takes_any_number and listed.any()) or listed.all():
        return
    rows = np.flatnonzero(np.isin(numbers, codes))
    allows = log_likelihood[rows] > -np.inf
    if not len(rows := rows[allows[:, listed].any(axis=1) & allows[:, ~listed].any(axis=1)]):
        return
    column = Column(numbers[rows], np.full(len(rows), -1), ())
    logs = output.log_likelihood([column], {key: values[rows] for key, values in covariates.items()})
    inside, outside = np.where(listed, logs, -np.inf), np.where(listed, -np.inf, logs)
    for at in np.flatnonzero((inside.max(axis=1) == 0) & (outside.max(axis=1) < _ABSURD))[:1].tolist():
        names = states[inside[at].argmax()], states[outside[at].argmax()]
        raise ModelError(
            exact.entry_or_reading(place(rows[at]), output.components[0], numbers[rows[at]], *names, is_table)
        )


def _least_likely(log_likelihood: Floats) -> Ints:
    rows = np.flatnonzero((log_likelihood < _UNLIKELY).all(axis=1))
    if not len(rows):
        return rows
    best = log_likelihood[rows].max(axis=1)
    rows, best = rows[best > -np.inf], best[best > -np.inf]
    return rows if len(rows) <= _MOST_JUDGED else rows[np.argpartition(best, _MOST_JUDGED)[:_MOST_JUDGED]]


def _declared(output: Output, name: str, specification: Specification) -> list[float]:
    meanings = specification.recodings.get(name, {}).values()
    values = output.labels.union(*(each.values for each in meanings if isinstance(each, Among)))
    return [value for value in values if not isinstance(value, str)]


def _log_tail(
    output: Output,
    name: str,
    numbers: Floats,
    covariates: Mapping[str, Floats],
    rows: Ints,
    margin: float = 0,
) -> Floats:
    """The chance of each row's number or one further out, in the state that makes that greatest."""
    if not len(rows):
        return np.zeros(0)
    values = {key: column[rows] for key, column in covariates.items()}
    if output.angle_span:
        # A circle has no tails, but the angles that are less dense have at most a turn times the density.
        angles = Column(numbers[rows], np.full(len(rows), -1), ())
        chance = output.log_likelihood([angles], values).max(axis=1) + np.log(2 * np.pi)
        return np.where(np.abs(numbers[rows]) > 4 * np.pi, 2 * _ABSURD, chance)  # a code, or degrees
    points, codes = np.unique(numbers[rows], return_inverse=True)
    slack = margin * np.abs(points)

    def log_chance(ranges: list[Between]) -> Floats:
        column = Column(np.full(len(rows), np.nan), codes, tuple(ranges))
        return output.log_likelihood(readings_at(output, {name: column}, np.arange(len(rows))), values)

    below = log_chance([Between(-np.inf, point, includes_low=False) for point in (points + slack).tolist()])
    above = log_chance([Between(point, np.inf, includes_high=False) for point in (points - slack).tolist()])
    return np.minimum(below, above).max(axis=1)


def _stand_apart(numbers: Floats, others: Floats) -> Bools:
    """Starting values may be far off, so they alone cannot make a reading an outlier."""
    if not (len(numbers) and len(others)):
        return np.zeros(len(numbers), dtype=bool)
    low, high = np.quantile(others, [_BULK_TAIL, 1 - _BULK_TAIL])
    return np.maximum(low - numbers, numbers - high) > _BULK_WIDTHS * (high - low)
