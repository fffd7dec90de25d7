"""Where the width of one result comes from."""

from icthmc_dsl.explanation.choice import LoopValues
from icthmc_dsl.explanation.explain import explain

__all__ = ["LoopValues", "explain"]
