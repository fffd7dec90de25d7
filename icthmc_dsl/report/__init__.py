"""Results, and their forms on paper."""

from icthmc_dsl.report.progress import Progress
from icthmc_dsl.report.results import QueryResult, Results

__all__ = ["Progress", "QueryResult", "Results"]
