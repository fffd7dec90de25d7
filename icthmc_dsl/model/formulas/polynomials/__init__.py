"""Taylor models: polynomials in a box's coordinates, and in time, each with a proved remainder."""

from icthmc_dsl.model.formulas.polynomials.basis import Basis, Boxes
from icthmc_dsl.model.formulas.polynomials.models import Polynomials
from icthmc_dsl.model.formulas.polynomials.operators import apply

__all__ = ["Basis", "Boxes", "Polynomials", "apply"]
