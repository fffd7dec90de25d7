"""The compiled kernels: step, sweep and root search."""

from icthmc_dsl.engine.execute import execute

__all__ = ["execute"]
