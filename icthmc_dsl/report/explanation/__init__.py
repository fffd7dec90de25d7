"""What `icm explain` finds, and its text. Its figure is in plots/."""

from icthmc_dsl.report.explanation.findings import Explanation, Pinned, Range

__all__ = ["Explanation", "Pinned", "Range"]
