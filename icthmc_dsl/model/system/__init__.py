"""Systems of variables and guarded transitions, and the search for their reachable states."""

from icthmc_dsl.model.system.space import StateSpace
from icthmc_dsl.model.system.system import (
    TRUTH_LABELS,
    StateVariable,
    Synchronisation,
    System,
    Transition,
    Update,
)
from icthmc_dsl.model.system.valuations import Valuations

__all__ = [
    "TRUTH_LABELS",
    "StateSpace",
    "StateVariable",
    "Synchronisation",
    "System",
    "Transition",
    "Update",
    "Valuations",
]
