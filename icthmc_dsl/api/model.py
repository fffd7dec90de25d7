"""A checked model, and all that can be done with it."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from icthmc_dsl.analysis import Analysis
from icthmc_dsl.data import Data, gather, in_sheet
from icthmc_dsl.data.sources import file_of
from icthmc_dsl.data.table import MOST_REPORTED, Table
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import saved_fits
from icthmc_dsl.explanation import LoopValues, explain
from icthmc_dsl.fitting import saved
from icthmc_dsl.fitting.saved import USUAL_LEVEL
from icthmc_dsl.model.chain.minimisers import Minimiser
from icthmc_dsl.model.fitting import Unfitted
from icthmc_dsl.model.queries.compound import AnyQuery, cases_of_parts, refuse_late_replacements
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import pose
from icthmc_dsl.report import QueryResult, Results
from icthmc_dsl.report.explanation import Explanation
from icthmc_dsl.report.progress import say
from icthmc_dsl.runner import Monitor, check_settings, first_round, run_queries
from icthmc_dsl.runner.quantiles import as_events
from icthmc_dsl.runner.run import fit_table
from icthmc_dsl.simulation import Times, Values, simulate

if TYPE_CHECKING:
    from icthmc_dsl.api.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A checked model, which threads may share. Get one from `compile`, `load` or `from_matrices`."""

    _analysis: Analysis
    _level: float = field(default=USUAL_LEVEL, kw_only=True)  # of a fit's limits

    @property
    def _specification(self) -> Specification:
        return self._analysis.specification

    @cached_property
    def _explored(self) -> "Model":
        return checked(self._analysis.whole())

    @property
    def _whole(self) -> "Model":
        """With every reachable state. Raises ModelError for a mistake in those that were left out."""
        return self._explored if self._analysis.is_partial else self

    def _for(self, data: Data | None) -> "Model":
        """A table may name any state."""
        return self if data is None else self._whole

    def _ready_for(self, query: str) -> "Model":
        is_stated = query in (*self.queries, *self.skipped)
        if is_stated:
            return self
        analysis = self._whole._analysis.ready_for(query)
        return self if analysis is self._analysis else Model(analysis)

    def _asking(self, text: str, minimiser: Minimiser) -> tuple[Specification, AnyQuery]:
        model = self._ready_for(text)
        return model._with(minimiser), model._analysis.query(text)

    @property
    def _bounded(self) -> Specification:
        """The model whose bounds a run proves."""
        return self._specification

    @property
    def _simulated(self) -> Specification:
        return self._whole._specification

    @property
    def _unfitted(self) -> Unfitted:
        """Raises ModelError if there is nothing to fit."""
        if self._specification.unfitted is None:
            raise ModelError(saved_fits.no_fitted_numbers(Span(self._analysis.file)))
        return self._specification.unfitted

    @property
    def _needs_fit(self) -> bool:
        return self._specification.unfitted is not None

    def _at_level(self, level: float) -> "Model":
        self._unfitted  # noqa: B018  (may raise)
        return replace(self, _level=level)

    def _given(self, data: Data | None, sheet: str | None) -> Data | Table | None:
        return in_sheet(data, sheet, self._specification)

    def _settled(
        self, data: Data | None, sheet: str | None, jobs: int | None, progress: bool, client: Any = None
    ) -> tuple["Model", Data | Table | None]:
        """A model that needs no fit, and its table. A fit that was not asked for is always announced."""
        if not self._needs_fit:
            return self._for(data), self._given(data, sheet)
        fit = self._fit(self._given(data, sheet), self._level, jobs, progress, client)
        stated, read = self._specification.data, file_of(data, self._specification)
        is_other = stated is not None and (read is None or read.path.resolve() != stated.path.resolve())
        span = Span(fit._table.file if fit._table else self._analysis.file)
        note = saved_fits.fitted_first(span, len(fit._estimate.numbers), fit._estimate.subjects, is_other)
        _say([note, *fit._estimate.diagnostics])
        return fit, fit._table

    def _check_before_fit(self, query: str, tol: float, jobs: int | None) -> None:
        if self._needs_fit:
            check_settings(tol, jobs)
            self._asking(query, "cheapest")

    def _say_if_unfitted(self) -> None:
        if self._needs_fit:
            _say([saved_fits.at_starting_values(self._unfitted.numbers[0].span)])

    def _with(self, minimiser: Minimiser) -> Specification:
        return using_minimiser(self._bounded, minimiser)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Warnings about the text."""
        return self._analysis.diagnostics

    @property
    def states(self) -> Sequence[str]:
        return self._whole._specification.chain.states

    @property
    def has_constant_rates(self) -> bool:
        """Whether the text says `assume constant rates`."""
        return self._specification.has_constant_rates

    @property
    def queries(self) -> tuple[str, ...]:
        return tuple(query.name for query in self._specification.queries)

    @property
    def skipped(self) -> tuple[str, ...]:
        """The imported properties that cannot be answered. `diagnostics` says why."""
        return tuple(self._analysis.skipped)

    def run(
        self,
        data: Data | None = None,
        tol: float = 1e-6,
        jobs: int | None = 1,
        progress: bool = True,
        client: Any = None,
        sheet: str | None = None,
        minimiser: Minimiser = "cheapest",
    ) -> Results:
        """Answer every query for every subject.

        `data` is a path, a data frame or a dict of columns, and replaces the model's `data` line.
        `sheet` names the sheet of a workbook.
        `jobs` is the number of threads, or None for all cores. A dask.distributed `client` takes their place.
        With `progress`, long work is announced on standard error.
        `minimiser="cvxpy"` makes a linear programme of every uncertain row: a slow cross-check.
        A model with `fit(x)` is first fitted to the same table, and standard error says so.
        Raises ModelError for mistakes in the data.
        """
        check_settings(tol, jobs)
        model, table = self._settled(data, sheet, jobs, progress, client)
        specification = model._with(minimiser)
        return run_queries(specification, specification.queries, table, tol, jobs, progress, client)

    def fit(
        self,
        data: Data | None = None,
        level: float = USUAL_LEVEL,
        jobs: int | None = 1,
        progress: bool = True,
        client: Any = None,
        sheet: str | None = None,
    ) -> "Fit":
        """Estimate each `fit(x)` by maximum likelihood. The other arguments are as for `run`.

        `level` is that of every limit. With `progress`, the fit's warnings also go to standard error.
        Raises ModelError if there is no usable fit.
        """
        _check_level(level)
        check_settings(1e-6, jobs)
        fit = self._fit(self._given(data, sheet), level, jobs, progress, client)
        if progress:
            _say([*_first_few(fit._table_warnings), *fit._estimate.diagnostics])
        return fit

    def _fit(
        self, data: Data | Table | None, level: float, jobs: int | None, progress: bool, client: Any
    ) -> "Fit":
        from icthmc_dsl.api.fit import Fit  # a subclass

        self._unfitted  # noqa: B018  (may raise)
        estimate, table, read = fit_table(self._specification, data, level, jobs, progress, client)
        return Fit(self._analysis, estimate, table, read.summary, read.warnings, _level=float(level))

    def load_fit(self, path: str | PathLike[str], level: float | None = None) -> "Fit":
        """What `Fit.save` or `icm fit --output` wrote. `level` replaces the file's.

        Raises ModelError if the file is damaged, or was fitted for another model.
        """
        from icthmc_dsl.api.fit import Fit  # a subclass

        if level is not None:
            _check_level(level)
        estimate, saved_level = saved.read(Path(path), self._unfitted)
        level = float(level or saved_level)
        return Fit(self._analysis, estimate.for_level(level, saved_level), _level=level)

    def stream(
        self,
        data: Data | None = None,
        tol: float = 1e-6,
        jobs: int | None = 1,
        progress: bool = True,
        client: Any = None,
        sheet: str | None = None,
        minimiser: Minimiser = "cheapest",
    ) -> Iterator[Results]:
        """Like `run`, for a cohort too large for memory: the results of each batch of subjects, in order."""
        from icthmc_dsl.runner.batches.stream import stream_queries

        check_settings(tol, jobs)
        model, table = self._settled(data, sheet, jobs, progress, client)
        return stream_queries(model._with(minimiser), table, tol, jobs, progress, client)

    def query(
        self,
        text: str,
        data: Data | None = None,
        tol: float = 1e-6,
        jobs: int | None = 1,
        progress: bool = True,
        client: Any = None,
        sheet: str | None = None,
        minimiser: Minimiser = "cheapest",
    ) -> QueryResult:
        """Like `run`, for one query: what would follow `query NAME =`, or the name of one of the model's."""
        self._check_before_fit(text, tol, jobs)
        model, table = self._settled(data, sheet, jobs, progress, client)
        specification, query = model._asking(text, minimiser)
        return run_queries(specification, [query], table, tol, jobs, progress, client)[query.name]

    def explain(
        self,
        query: str,
        data: Data | None = None,
        subject: str | None = None,
        at: LoopValues | None = None,
        tol: float = 1e-6,
        sheet: str | None = None,
        minimiser: Minimiser = "cheapest",
    ) -> Explanation:
        """Where one row's width comes from. `query` is as for `query`, and `at` gives loop variables' values.

        Of the rows that fit `subject` and `at`, the widest is taken. Raises ValueError if none fits.
        """
        self._check_before_fit(query, tol, 1)
        model, table = self._whole._settled(data, sheet, 1, True)
        return explain(*model._asking(query, minimiser), table, subject, at or {}, tol)

    def monitor(self, tol: float = 1e-6, minimiser: Minimiser = "cheapest") -> Monitor:
        """A new, empty record for one subject's live readings. It replaces the model's `data` line."""
        if self._needs_fit and not self._specification.data:
            raise ModelError(saved_fits.monitor_without_fit(self._unfitted.numbers[0].span))
        model, _ = self._whole._settled(None, None, 1, True)
        return Monitor(model._with(minimiser), partial(model._asking, minimiser=minimiser), tol)

    def simulate(
        self,
        subjects: int,
        times: Times,
        seed: int = 0,
        covariates: Mapping[str, Values] | None = None,
        hidden: bool = False,
    ) -> dict[str, Any]:
        """A cohort drawn from one member of the model, as a dict of columns that `run` reads.

        `times` is a list, or text such as "0..10 step 0.5". Each covariate takes a number, a list that
        is dealt out to the subjects, or a range such as "40..70". `hidden` adds a `true_state` column.
        Standard error says which rates were used. Raises ValueError for wrong arguments.
        """
        self._say_if_unfitted()
        drawn = simulate(self._simulated, subjects, times, seed, covariates or {}, hidden)
        print(drawn.description, file=sys.stderr)
        return drawn.columns

    def plan(
        self, data: Data | None = None, sheet: str | None = None, minimiser: Minimiser = "cheapest"
    ) -> str:
        """What `run` would do, as text: the rows, each query's steps and the size of the work."""
        from icthmc_dsl.plan import make_plan
        from icthmc_dsl.report.plan_text import plan_text

        self._say_if_unfitted()
        model = self._for(data)
        observations = gather(model._with(minimiser), self._given(data, sheet))
        chain, cohort = observations.chain, observations.cohort
        queries = model._bounded.queries
        cases = cases_of_parts(queries, cohort)
        refuse_late_replacements(queries, cases)
        problem, posed = pose(chain, cohort, cases)
        plan = make_plan(problem, [first_round(as_events(each, 1.0)) for each in posed], 1e-6, is_dry=True)
        planned = [first_round(as_events(each, 1.0)) for each in cases]
        return plan_text(
            observations, queries, cases, planned, plan, self.has_constant_rates, model._analysis.is_partial
        )

    def __repr__(self) -> str:
        sign = ">=" if self._analysis.is_partial else "="
        return (
            f"<Model: states{sign}{len(self._specification.chain.states):,}, queries={len(self.queries):,}>"
        )


def checked(analysis: Analysis) -> Model:
    analysis.specification  # noqa: B018  (raises for errors)
    # The tree is large, and may be too deep to pickle.
    return Model(replace(analysis, statements=()))


def using_minimiser(stated: Specification, minimiser: Minimiser) -> Specification:
    chain = stated.chain.with_minimiser(minimiser)
    return stated if chain is stated.chain else replace(stated, chain=chain)


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"the level must lie between 0 and 1, as 0.95 does, not {level!r}")


def _first_few(warnings: Sequence[Diagnostic]) -> list[Diagnostic | str]:
    hidden = len(warnings) - MOST_REPORTED
    return [*warnings[:MOST_REPORTED], *[f"warning: the table has {hidden:,} more warnings"] * (hidden > 0)]


def _say(messages: Iterable[Diagnostic | str]) -> None:
    for each in messages:
        say(f"{each}\n")
