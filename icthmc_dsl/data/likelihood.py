"""Readings to a log-likelihood for each state."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.readings import Among, Column
from icthmc_dsl.model.specification import Specification

# About 1e12 standard deviations out. Not far beyond, a reading minus one mean rounds to the same
# float as that reading minus another, so it would seem to favour no state.
_FARTHEST_LOG = -1e24


def log_likelihood(
    specification: Specification,
    columns: Mapping[str, Column],
    rows: int,
    place: Callable[[int], messages.Place],
) -> Floats:
    """Rows x states: outputs are independent given the state, so their logarithms add."""
    total = np.zeros((rows, len(specification.chain.states)))
    if "state" in columns:
        total += _of_state(columns["state"], specification.chain.states)
    for output in specification.outputs:
        if any(name in columns for name in output.components):
            term = output.log_likelihood([columns.get(name) or _unseen(rows) for name in output.components])
            _check_distance(term, ", ".join(output.components), place)
            total += term
    return total


def _unseen(rows: int) -> Column:
    return Column(np.full(rows, np.nan), np.full(rows, -1), ())


def _of_state(column: Column, states: Sequence[str]) -> Floats:
    positions = {name: position for position, name in enumerate(states)}
    by_code = np.full((len(column.readings) + 1, len(states)), -np.inf)
    by_code[-1] = 0
    for code, reading in enumerate(column.readings):
        assert isinstance(reading, Among)
        by_code[code, [positions[str(name)] for name in reading.values]] = 0
    return by_code[column.codes]


def _check_distance(term: Floats, name: str, place: Callable[[int], messages.Place]) -> None:
    if term.min() >= _FARTHEST_LOG:
        return
    best = term.max(axis=1)
    if len(rows := np.flatnonzero((best < _FARTHEST_LOG) & (best > -np.inf))):
        raise ModelError(messages.reading_too_far(place(int(rows[0])), name))
