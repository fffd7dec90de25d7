"""Model, observations and queries to a tape that the engine runs."""

from icthmc_dsl.plan.planner import Plan, make_plan

__all__ = ["Plan", "make_plan"]
