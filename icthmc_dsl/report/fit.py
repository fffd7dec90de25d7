"""The estimates of a fit, for people."""

import html

import numpy as np

from icthmc_dsl.diagnostics.catalogue.wording import count
from icthmc_dsl.fitting.estimate import Estimate
from icthmc_dsl.report.columns import Columns, cells
from icthmc_dsl.report.markup import latex, latex_text, markdown
from icthmc_dsl.report.rounding import rounded_texts
from icthmc_dsl.report.table import aligned, html_table, marked_up, plain

_DIGITS = 5  # more than any standard error leaves meaningful, and enough to compare with another program's


def fit_columns(estimate: Estimate, level: float) -> Columns:
    """With hazard ratios only if some number is a log factor."""
    values = np.array([estimate.values, *estimate.limits(level)])
    names = np.array([each.name for each in estimate.numbers], dtype=object)
    columns = {"name": names, **dict(zip(("estimate", "lower", "upper"), values, strict=True))}
    is_log_factor = [each.is_log_factor for each in estimate.numbers]
    if any(is_log_factor):
        with np.errstate(over="ignore"):
            ratios = np.exp(np.where(is_log_factor, values, np.nan))
        columns |= zip(("hazard_ratio", "ratio_lower", "ratio_upper"), ratios, strict=True)
    return columns


def fit_text(estimate: Estimate, level: float, digits: int | None) -> str:
    return f"{aligned(_texts(estimate, level, digits), {'name'})}\n{_summary(estimate, level)}\n"


def fit_markdown(estimate: Estimate, level: float, digits: int | None) -> str:
    table = marked_up(markdown, _texts(estimate, level, digits), {"name"})
    return f"{table}\n{_summary(estimate, level)}\n"


def fit_latex(estimate: Estimate, level: float, digits: int | None) -> str:
    table = marked_up(latex, _texts(estimate, level, digits), {"name"})
    return f"{table}\n{latex_text(_summary(estimate, level))}\n"


def fit_html(estimate: Estimate, level: float) -> str:
    remarks = (f"<pre>{html.escape(str(each))}</pre>" for each in estimate.diagnostics)
    return f"{html_table(_texts(estimate, level))}<p>{_summary(estimate, level)}</p>{''.join(remarks)}"


def _texts(estimate: Estimate, level: float, digits: int | None = None) -> dict[str, list[str]]:
    columns = fit_columns(estimate, level)
    texts = {
        name: [f"{cell:.{_DIGITS}g}" if isinstance(cell, float) else plain(cell) for cell in cells(column)]
        for name, column in columns.items()
    }
    return texts if digits is None else texts | rounded_texts(columns, digits)


def _summary(estimate: Estimate, level: float) -> str:
    sizes = f", {count(estimate.subjects, 'subject')}, {count(estimate.rows, 'row')}" * bool(estimate.rows)
    return (
        f"Log-likelihood {estimate.log_likelihood:.3f}, AIC {estimate.aic:.3f}, "
        f"{count(estimate.free, 'free number')}{sizes}. Limits are {100 * level:.10g}%."
    )
