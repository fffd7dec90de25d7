"""A model with the estimates of its `fit(x)` numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from icthmc_dsl.api.model import Model, using_minimiser
from icthmc_dsl.data import Data, Summary
from icthmc_dsl.data.table import Table
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.fitting import saved
from icthmc_dsl.fitting.estimate import Estimate
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.minimisers import Minimiser
from icthmc_dsl.model.fitting import Unfitted
from icthmc_dsl.model.queries.compound import AnyQuery
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.report.files import write_atomically
from icthmc_dsl.report.fit import fit_columns, fit_html, fit_latex, fit_markdown, fit_text
from icthmc_dsl.runner.run import table_and_rows

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Model):
    """A model with estimates for its `fit(x)` numbers. Get one from `Model.fit` or `Model.load_fit`.

    Its runs never fit again. Without `data`, they use the table that it was fitted to, or else the model's.
    """

    _estimate: Estimate
    _table: Table | None = None
    summary: Summary | None = None  # of the table that it was fitted to; None if it was loaded
    _table_warnings: tuple[Diagnostic, ...] = ()

    @property
    def level(self) -> float:
        return self._level

    @property
    def log_likelihood(self) -> float:
        return float(self._estimate.log_likelihood)

    @property
    def aic(self) -> float:
        return float(self._estimate.aic)

    @property
    def estimates(self) -> dict[str, float]:
        """By name."""
        names = (each.name for each in self._estimate.numbers)
        return dict(zip(names, self._estimate.values.tolist(), strict=True))

    @property
    def covariance(self) -> Floats:
        """Of the `estimates`, in their order and on their plain scale."""
        return self._estimate.covariance.copy()

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Warnings about the text, the table and the fit."""
        return (*self._analysis.diagnostics, *self._table_warnings, *self._estimate.diagnostics)

    @property
    def has_warnings(self) -> bool:
        """Whether the fit itself is in doubt. `diagnostics` says why."""
        return any(each.severity == "warning" for each in self._estimate.diagnostics)

    def to_frame(self) -> "DataFrame":
        """A row for each number: its name, estimate and limits, and any hazard ratio."""
        from pandas import DataFrame

        return DataFrame(fit_columns(self._estimate, self._level))

    def to_table(self, digits: int | None = None) -> str:
        """With `digits`, the limits are rounded outwards."""
        return fit_text(self._estimate, self._level, digits)

    def to_markdown(self, digits: int | None = None) -> str:
        return fit_markdown(self._estimate, self._level, digits)

    def to_latex(self, digits: int | None = None) -> str:
        return fit_latex(self._estimate, self._level, digits)

    def to_json(self) -> str:
        """The content of a saved fit."""
        return saved.to_json(self._estimate, self._level, self._unfitted.signature)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the estimates, and no subject's data, whole or not at all. Raises OSError."""
        write_atomically(path, self.to_json())

    def plot(self, data: Data | None = None, sheet: str | None = None, ax: Any = None) -> Any:
        """A matplotlib figure of observed against expected prevalence and survival.

        `ax` is the axes to draw into, one for each panel.
        """
        from icthmc_dsl.report.plots import model_check
        from icthmc_dsl.runner.model_check import check

        specification = replace(self._simulated, queries=())
        table, observations = table_and_rows(specification, self._given(data, sheet))
        return model_check(check(specification, replace(observations, table=table)), ax)

    @property
    def _needs_fit(self) -> bool:
        return False

    @cached_property
    def _bounded(self) -> Specification:
        return self._bounded_for(self._unfitted)

    def _bounded_for(self, unfitted: Unfitted) -> Specification:
        return self._estimate.fitted(unfitted, self._level).bounded()

    @property
    def _simulated(self) -> Specification:
        return self._unfitted.at(self._estimate.values)

    def _given(self, data: Data | None, sheet: str | None) -> Data | Table | None:
        if data is None and sheet is None and self._table is not None:
            return self._table
        return super()._given(data, sheet)

    def _asking(self, text: str, minimiser: Minimiser) -> tuple[Specification, AnyQuery]:
        """A query may forecast a fitted output, so each member of the fit must have its own."""
        if text in self.queries:
            specification = self._with(minimiser)
            return specification, next(each for each in specification.queries if each.name == text)
        specification = using_minimiser(self._bounded_for(self._unfitted.asking(text)), minimiser)
        return specification, specification.queries[0]

    def __repr__(self) -> str:
        return "\n\n".join([self.to_table().rstrip(), *map(str, self._estimate.diagnostics)])

    def _repr_html_(self) -> str:
        return fit_html(self._estimate, self._level)
