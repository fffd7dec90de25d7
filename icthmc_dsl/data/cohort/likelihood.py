"""Readings to a log-likelihood for each state."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.outputs import BadRow, Output
from icthmc_dsl.model.outputs.circular import check_arcs
from icthmc_dsl.model.outputs.kinds import ranges_of
from icthmc_dsl.model.outputs.readings import Among, Between, Column
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.system import Valuations

# About 1e12 standard deviations out. Not far beyond, a reading minus one mean rounds to the same
# float as that reading minus another, so it would seem to favour no state.
_FARTHEST_LOG = -1e24


def log_likelihood(
    specification: Specification,
    columns: Mapping[str, Column],
    covariates: Mapping[str, Floats],
    rows: int,
    place: Callable[[int], messages.Place],
) -> Floats:
    """Rows x sides x states: the greatest, and then the least if some output is imprecise.

    Outputs are independent given the state, so their logarithms add.
    """
    total = without_readings(specification, rows)
    if "state" in columns and columns["state"].readings:
        total += of_state(columns["state"], specification.chain.states)[:, None]
    for output in specification.outputs:
        if any(name in columns for name in output.components):
            name = ", ".join(output.components)
            read = [columns.get(n) or _unseen(rows) for n in output.components]
            try:
                term = output.log_likelihood(read, covariates)
            except BadRow as bad:
                stated = bad.span or specification.output_spans[output.components[0]]
                raise ModelError(
                    messages.bad_parameter_in_row(place(bad.row), name, bad.cause, stated)
                ) from None
            except ModelError:
                _check_arcs(output, read[0], place)
                raise
            _check_finite(term, output, read[0], specification.chain.states, place)
            _check_distance(term, name, place)
            total[:, 0] += term
            if total.shape[1] > 1:
                if output.is_imprecise:
                    term = output.log_likelihood(read, covariates, True)
                    _check_finite(term, output, read[0], specification.chain.states, place)
                total[:, 1] += term
    return total


def without_readings(specification: Specification, rows: int) -> Floats:
    """The log-likelihood of rows that hold nothing."""
    sides = 1 + any(output.is_imprecise for output in specification.outputs)
    return np.zeros((rows, sides, len(specification.chain.states)))


def readings_at(output: Output, columns: Mapping[str, Column], rows: Ints) -> list[Column]:
    """Some rows of each of an output's components."""
    return [taken(columns[n], rows) if n in columns else _unseen(len(rows)) for n in output.components]


def taken(column: Column, rows: Ints) -> Column:
    return Column(column.numbers[rows], column.codes[rows], column.readings)


def has_reading(column: Column) -> Bools:
    return ~np.isnan(column.numbers) | (column.codes >= 0)


def _unseen(rows: int) -> Column:
    return Column(np.full(rows, np.nan), np.full(rows, -1), ())


def of_state(column: Column, states: Sequence[str]) -> Floats:
    position = (
        states.index
        if isinstance(states, Valuations)
        else {name: k for k, name in enumerate(states)}.__getitem__
    )
    by_code = np.full((len(column.readings) + 1, len(states)), -np.inf)
    by_code[-1] = 0
    for code, reading in enumerate(column.readings):
        assert isinstance(reading, Among)
        by_code[code, [position(str(name)) for name in reading.values]] = 0
    return by_code[column.codes]


def _check_arcs(output: Output, column: Column, place: Callable[[int], messages.Place]) -> None:
    """An output refuses a range of an angle without knowing its row, so look for that."""
    firsts = np.unique(column.codes, return_index=True)[1]
    for row in np.sort(firsts).tolist() if output.angle_span else ():
        codes = column.codes[row : row + 1]
        if codes[0] >= 0 and isinstance(column.readings[codes[0]], Between):
            check_arcs(ranges_of(column.readings, codes), output.components[0], place(row).span)


def _check_finite(
    term: Floats,
    output: Output,
    column: Column,
    states: Sequence[str],
    place: Callable[[int], messages.Place],
) -> None:
    if term.max() < np.inf:
        return
    row, state = np.argwhere(~(term < np.inf))[0].tolist()
    if len(output.components) > 1:
        raise ModelError(messages.censored_vector(place(row), ", ".join(output.components)))
    is_set = column.codes[row] >= 0 and isinstance(column.readings[column.codes[row]], Among)
    is_uncertain = any(part.ends and state in part.states for part in output.parts)
    if is_set and is_uncertain and np.isnan(term[row, state]):
        raise ModelError(messages.scattered_set(place(row), output.components[0]))
    if term[row, state] > 0:
        raise ModelError(messages.infinite_density(place(row), output.components[0], states[state]))
    raise ModelError(
        messages.density_without_value(place(row), output.components[0], states[state], is_uncertain)
    )


def _check_distance(term: Floats, name: str, place: Callable[[int], messages.Place]) -> None:
    if term.min() >= _FARTHEST_LOG:
        return
    best = term.max(axis=1)
    if len(rows := np.flatnonzero((best < _FARTHEST_LOG) & (best > -np.inf))):
        raise ModelError(messages.reading_too_far(place(int(rows[0])), name))
