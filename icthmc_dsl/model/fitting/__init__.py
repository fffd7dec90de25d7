"""A model whose numbers are yet to be estimated from a table."""

from icthmc_dsl.model.fitting.numbers import FittedNumber, Scale
from icthmc_dsl.model.fitting.unfitted import Posed, Unfitted

__all__ = ["FittedNumber", "Posed", "Scale", "Unfitted"]
