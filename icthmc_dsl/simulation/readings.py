"""What is read of the simulated states."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.outputs import BadRow
from icthmc_dsl.model.outputs.readings import Among, Column
from icthmc_dsl.model.specification import Specification


def draw_readings(
    model: Specification,
    state: Ints,
    is_entry: Bools,
    is_first: Bools,
    covariates: Mapping[str, Floats],
    random: Generator,
) -> dict[str, NDArray]:
    """The state is read too if nothing else is, at entries that the outputs leave open, and to start."""
    is_start = is_first & model.chain.is_initial_observed
    readings: dict[str, NDArray] = {}
    try:
        for output in model.outputs:
            readings |= zip(output.components, output.sample(random, state, covariates).T, strict=True)
        is_needed = is_entry.any() and not _show_entry(model, readings, covariates, is_entry)
    except BadRow as bad:
        raise ValueError(f"the covariates do not suit an output: {bad.cause}") from None
    if is_needed or is_start.any() or not readings or "state" in model.columns:
        readings["state"] = np.where(
            is_entry | is_start | (not readings), state_names(model, state), np.array(None)
        )
    return readings


def _show_entry(
    model: Specification, readings: Mapping[str, NDArray], covariates: Mapping[str, Floats], rows: Bools
) -> bool:
    values = {name: column[rows] for name, column in covariates.items()}
    is_possible = np.ones((rows.sum(), len(model.chain.states)), dtype=bool)
    for output in model.outputs:
        columns = [_column(readings[name][rows].tolist()) for name in output.components]
        is_possible &= output.log_likelihood(columns, values) != -np.inf
    return bool((is_possible.sum(axis=1) == 1).all())


def _column(cells: Sequence[float | str]) -> Column:
    labels = {label: k for k, label in enumerate({cell for cell in cells if isinstance(cell, str)})}
    numbers = np.array([np.nan if cell in labels else cell for cell in cells], dtype=np.float64)
    codes = np.array([labels[cell] if isinstance(cell, str) else -1 for cell in cells])
    return Column(numbers, codes, tuple(Among(frozenset([label])) for label in labels))


def state_names(model: Specification, state: Ints) -> NDArray:
    seen, places = np.unique(state, return_inverse=True)
    return np.array([model.chain.states[k] for k in seen.tolist()], dtype=object)[places]
