"""From text to a specification: names, constants, loops and checks."""

from icthmc_dsl.analysis.analyser import Analysis, analyse, examine

__all__ = ["Analysis", "analyse", "examine"]
