"""Cohorts drawn from one member of a model."""

from icthmc_dsl.simulation.cohort import Simulation, simulate
from icthmc_dsl.simulation.design import Covariate, Times

__all__ = ["Covariate", "Simulation", "Times", "simulate"]
