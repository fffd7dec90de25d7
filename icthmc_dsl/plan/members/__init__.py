"""The plan for ordinary chains whose numbers are formulas of the coordinates."""

from icthmc_dsl.plan.members.lowering import make_member_plan
from icthmc_dsl.plan.members.tape import MemberPlan

__all__ = ["MemberPlan", "make_member_plan"]
