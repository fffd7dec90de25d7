"""From queries to results: over a whole table, or over readings as they arrive."""

from icthmc_dsl.runner.cluster import ClusterError
from icthmc_dsl.runner.likeliest import first_round
from icthmc_dsl.runner.live.monitor import Monitor
from icthmc_dsl.runner.run import check_settings, run_queries

__all__ = ["ClusterError", "Monitor", "check_settings", "first_round", "run_queries"]
