"""A query for the factor on the rates at which a verdict tips."""

from typing import NamedTuple

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.queries.compound import Compound
from icthmc_dsl.model.queries.questions import Kind
from icthmc_dsl.records import dataclass

# A column of the answers that no table shows. Each cell takes a row and factors above 1 to an `Opening`.
OPENINGS = "openings"


@dataclass(frozen=True, eq=False)
class Tipping(Compound):
    """The fields are those of the query inside, which has a threshold and may be a lone part."""


class Opening(NamedTuple):
    """One row's bounds for the query inside, at each of some factors from 1 up."""

    factors: Floats
    lower: Floats
    upper: Floats
    threshold: float
    kind: Kind
