"""Sets of rates or probabilities given by linear constraints."""

from icthmc_dsl.polytope.polytope import Polytope

__all__ = ["Polytope"]
