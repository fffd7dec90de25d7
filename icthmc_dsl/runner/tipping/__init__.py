"""Tipping points: the factor on the rates at which a verdict ceases to stand."""

from icthmc_dsl.runner.tipping.search import answer_tipping

__all__ = ["answer_tipping"]
