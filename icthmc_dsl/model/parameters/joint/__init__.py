"""The joint set of parameters, rates and initial probabilities, and its projection on each row."""

from icthmc_dsl.model.parameters.joint.clauses import (
    CONSTANT,
    UNTIED,
    Clause,
    Joint,
    Linear,
    Nonlinear,
    Role,
    Term,
)
from icthmc_dsl.model.parameters.joint.component import Component
from icthmc_dsl.model.parameters.joint.projection import Projection

__all__ = [
    "CONSTANT",
    "UNTIED",
    "Clause",
    "Component",
    "Joint",
    "Linear",
    "Nonlinear",
    "Projection",
    "Role",
    "Term",
]
