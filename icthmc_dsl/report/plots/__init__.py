"""Results as figures. This is the only folder that imports matplotlib, so it is loaded on need."""

from icthmc_dsl.report.plots.checks import model_check
from icthmc_dsl.report.plots.figure import draw
from icthmc_dsl.report.plots.page import rendered

__all__ = ["draw", "model_check", "rendered"]
