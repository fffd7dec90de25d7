"""Readings kept as they were read, so that they can be weighed again under a member of their outputs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.outputs.output import Output
from icthmc_dsl.model.outputs.readings import Column
from icthmc_dsl.records import dataclass


class Draws(NamedTuple):
    """Independent readings of one output. Each belongs to a `row`, and a row may have several."""

    output: Output
    columns: list[Column]  # one for each component
    covariates: Mapping[str, Floats]
    row: Ints


@dataclass(frozen=True, eq=False)
class Sheet:
    """The readings of imprecise outputs, and the greatest log-likelihood of each row with all its others."""

    draws: tuple[Draws, ...]
    greatest: Floats  # rows x states

    def log_likelihood(self, members: Mapping[Output, Output]) -> Floats:
        """With each key replaced by its value. Raises BadRow."""
        result = self.greatest.copy()
        for output, columns, covariates, row in self.draws:
            whole = output.log_likelihood(columns, covariates)
            own = members.get(output, output).log_likelihood(columns, covariates)
            np.add.at(result, row, own - np.where(whole > -np.inf, whole, 0))
        return result
