"""From text to a specification: names, constants, loops and checks."""

from icthmc_dsl.analysis.analyser import analyse, examine
from icthmc_dsl.analysis.result import Analysis

__all__ = ["Analysis", "analyse", "examine"]
