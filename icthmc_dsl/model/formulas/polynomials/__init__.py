"""Taylor models: polynomials in a box's coordinates, and in time, each with a proved remainder."""

from icthmc_dsl.model.formulas.polynomials.basis import Basis, Boxes
from icthmc_dsl.model.formulas.polynomials.models import Polynomials

__all__ = ["Basis", "Boxes", "Polynomials"]
