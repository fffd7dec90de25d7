"""The Python interface: text to a model, and a model to results."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from icthmc_dsl.analysis import Analysis, examine
from icthmc_dsl.analysis.options import Options, read_model
from icthmc_dsl.data import Data, chain_from_matrices, gather, in_sheet
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.explanation import LoopValues, explain
from icthmc_dsl.linter import lint_text
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.minimisers import Minimiser
from icthmc_dsl.model.queries.compound import cases_of_parts, refuse_late_replacements
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import pose
from icthmc_dsl.report import QueryResult, Results
from icthmc_dsl.report.explanation import Explanation
from icthmc_dsl.runner import ClusterError, Monitor, check_settings, first_round, run_queries
from icthmc_dsl.simulation import Times, Values, simulate

__all__ = [
    "ClusterError",
    "Diagnostic",
    "Explanation",
    "Model",
    "ModelError",
    "Monitor",
    "QueryResult",
    "Results",
    "check_settings",
    "compile",
    "from_matrices",
    "lint",
    "load",
]

Constants = Mapping[str, float | str]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A checked model, which threads may share. Get one from `compile`, `load` or `from_matrices`."""

    _analysis: Analysis

    @property
    def _specification(self) -> Specification:
        return self._analysis.specification

    @cached_property
    def _explored(self) -> "Model":
        return _checked(self._analysis.whole())

    @property
    def _whole(self) -> "Model":
        """With every reachable state. Raises ModelError for a mistake in those that were left out."""
        return self._explored if self._analysis.is_partial else self

    def _for(self, data: Data | None) -> "Model":
        """A table may name any state."""
        return self if data is None else self._whole

    def _ready_for(self, query: str) -> "Model":
        is_stated = query in (*self.queries, *self.skipped)
        return self if is_stated else Model(self._whole._analysis.ready_for(query))

    def _with(self, minimiser: Minimiser) -> Specification:
        stated = self._specification
        chain = stated.chain.with_minimiser(minimiser)
        return stated if chain is stated.chain else replace(stated, chain=chain)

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
        Raises ModelError for mistakes in the data.
        """
        specification = self._for(data)._with(minimiser)
        data = in_sheet(data, sheet, specification)
        return run_queries(specification, specification.queries, data, tol, jobs, progress, client)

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
        from icthmc_dsl.runner.stream import stream_queries

        data = in_sheet(data, sheet, self._specification)
        return stream_queries(self._for(data)._with(minimiser), data, tol, jobs, progress, client)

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
        model = self._for(data)._ready_for(text)
        query = model._analysis.query(text)
        data = in_sheet(data, sheet, self._specification)
        return run_queries(model._with(minimiser), [query], data, tol, jobs, progress, client)[query.name]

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
        data = in_sheet(data, sheet, self._specification)
        model = self._whole._ready_for(query)
        return explain(model._with(minimiser), model._analysis.query(query), data, subject, at or {}, tol)

    def monitor(self, tol: float = 1e-6, minimiser: Minimiser = "cheapest") -> Monitor:
        """A new, empty record for one subject's live readings. It replaces the model's `data` line."""
        without_table = replace(self._whole._with(minimiser), ignored={})
        return Monitor(replace(self._whole._analysis, _unchecked=without_table), tol)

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
        drawn = simulate(self._whole._specification, subjects, times, seed, covariates or {}, hidden)
        print(drawn.description, file=sys.stderr)
        return drawn.columns

    def plan(
        self, data: Data | None = None, sheet: str | None = None, minimiser: Minimiser = "cheapest"
    ) -> str:
        """What `run` would do, as text: the rows, each query's steps and the size of the work."""
        from icthmc_dsl.plan import make_plan
        from icthmc_dsl.report.plan_text import plan_text

        data = in_sheet(data, sheet, self._specification)
        model = self._for(data)
        observations = gather(model._with(minimiser), data)
        chain, cohort = observations.chain, observations.cohort
        queries = model._specification.queries
        cases = cases_of_parts(queries, cohort)
        refuse_late_replacements(queries, cases)
        problem, posed = pose(chain, cohort, cases)
        plan = make_plan(problem, list(map(first_round, posed)), 1e-6, is_dry=True)
        planned = list(map(first_round, cases))
        return plan_text(
            observations, queries, cases, planned, plan, self.has_constant_rates, model._analysis.is_partial
        )

    def __repr__(self) -> str:
        sign = ">=" if self._analysis.is_partial else "="
        return (
            f"<Model: states{sign}{len(self._specification.chain.states):,}, queries={len(self.queries):,}>"
        )


def compile(
    text: str, constants: Constants | None = None, *, queries: str | Iterable[str] | None = None
) -> Model:
    """The model that the text states. Raises ModelError.

    `constants` override its `const` lines. `queries` names the only ones to keep.
    """
    if not isinstance(text, str):
        raise TypeError(f"compile takes a model's text, not a {type(text).__name__}; for a file, use load")
    return _model(text, "<string>", constants, options=Options.of(None, None, queries))


def load(
    path: str | PathLike[str],
    constants: Constants | None = None,
    *,
    properties: str | PathLike[str] | None = None,
    spread: str | None = None,
    queries: str | Iterable[str] | None = None,
) -> Model:
    """Like `compile`, for a .icm file or a PRISM model. A `data` or `import` line is relative to that file.

    `properties` is a file of PRISM's properties. `spread`, such as "10%", is a margin on each rate.
    """
    text, options = read_model(Path(path), Options.of(properties, spread, queries))
    return _model(text, str(path), constants, options=options)


def lint(
    text: str, data: Data | None = None, constants: Constants | None = None, sheet: str | None = None
) -> list[Diagnostic]:
    """The errors and warnings that `icm lint` gives, with positions in the text. Mistakes never raise."""
    if not isinstance(text, str):
        raise TypeError(f"lint takes a model's text, not a {type(text).__name__}")
    return lint_text(text, "<string>", data, constants, sheet)


def from_matrices(
    lower: Any,
    upper: Any,
    states: Sequence[str] | None = None,
    source: str = "",
    constants: Constants | None = None,
    *,
    sets: Mapping[str, Any] | None = None,
    functions: Mapping[str, Any] | None = None,
    initial: Any = None,
) -> Model:
    """A model whose rate from state i to state j lies between `lower[i, j]` and `upper[i, j]`.

    The matrices are dense or scipy.sparse. Their diagonals follow from the rest, and are not used.
    `states` defaults to s0, s1, ... `source` is model text for everything but the states and rates.
    `sets` maps names to booleans, row numbers or names of states, and `functions` to a number for each state.
    `initial` is a probability for each state, or the pair `(lower, upper)` of such arrays.
    """
    return _model(
        source, "<source>", constants, chain_from_matrices(lower, upper, states, sets, functions, initial)
    )


def _model(
    text: str,
    file: str,
    constants: Constants | None,
    chain: Chain | None = None,
    options: Options | None = None,
) -> Model:
    return _checked(
        examine(text, file=file, constants=constants, chain=chain, options=options, may_be_partial=True)
    )


def _checked(analysis: Analysis) -> Model:
    analysis.specification  # noqa: B018  (raises for errors)
    # The tree is large, and may be too deep to pickle.
    return Model(replace(analysis, statements=()))
