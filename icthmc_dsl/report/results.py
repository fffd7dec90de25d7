"""The answers of a run. Tables are assembled only when someone asks for them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.constant_rates.members import Member
from icthmc_dsl.data import Observations, Summary
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean, listing
from icthmc_dsl.linter.observations import impossible
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.paths import Path, Unbeaten
from icthmc_dsl.model.timeline.problem import pose
from icthmc_dsl.report.columns import Columns, columns_of_query, interleave
from icthmc_dsl.report.export import to_csv, to_json
from icthmc_dsl.report.markup import latex, markdown
from icthmc_dsl.report.rounding import rounded
from icthmc_dsl.report.table import to_html, to_markup, to_table

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_SHOWN = 20  # rows of a preview, which should fit a screen


class _Rows(ABC):
    """What one query's rows and all queries' rows have in common."""

    _tol: float
    _observations: Observations

    @property
    def summary(self) -> Summary | None:
        """How many subjects, rows and missing readings the table had, if there was one."""
        return self._observations.summary

    @cached_property
    @abstractmethod
    def columns(self) -> Columns: ...

    def to_frame(self) -> "DataFrame":
        """A pandas frame with a copy of every column, at full precision."""
        from pandas import DataFrame

        return DataFrame(self.columns, copy=True)

    def to_table(self, digits: int | None = None) -> str:
        """Aligned text. In each format `digits` rounds outwards to that many, and leaves out `error`."""
        return to_table(self.columns, self._tol, digits)

    def to_markdown(self, digits: int | None = None) -> str:
        return to_markup(markdown, self.columns, self._tol, digits)

    def to_latex(self, digits: int | None = None) -> str:
        return to_markup(latex, self.columns, self._tol, digits)

    def to_csv(self, digits: int | None = None) -> str:
        return to_csv(rounded(self.columns, digits))

    def to_json(self, digits: int | None = None) -> str:
        return to_json(rounded(self.columns, digits))

    def to_xlsx(self, digits: int | None = None) -> bytes:
        """The content of a workbook."""
        from icthmc_dsl.report.spreadsheet import to_xlsx

        return to_xlsx(rounded(self.columns, digits))

    def __repr__(self) -> str:
        head, rest = self._preview()
        return (to_table(head, self._tol) + rest).rstrip("\n")

    def _repr_html_(self) -> str:
        head, rest = self._preview()
        return to_html(head, self._tol) + (f"<p>{rest}</p>" if rest else "")

    def _preview(self) -> tuple[Columns, str]:
        hidden = len(self.columns["query"]) - _MOST_SHOWN
        head = {name: column[:_MOST_SHOWN] for name, column in self.columns.items()}
        return head, f"... and {hidden:,} more" if hidden > 0 else ""


@dataclass(frozen=True, eq=False, repr=False)
class QueryResult(_Rows):
    """One query's rows. Each column is a plain value if there is one row, and an array otherwise."""

    _observations: Observations
    _cases: Cases
    _answers: Answers
    _tol: float
    _notes: Callable[[], list[Diagnostic]] = list  # on all the queries of its run

    @property
    def lower(self) -> float | Floats:
        return _unwrapped(self._answers.lower)

    @property
    def upper(self) -> float | Floats:
        return _unwrapped(self._answers.upper)

    @property
    def error(self) -> float | Floats:
        return _unwrapped(self._answers.error)

    @property
    def status(self) -> str | NDArray:
        return self["status"]

    @property
    def answer(self) -> str | NDArray | None:
        """The verdict, or the likeliest states joined by `|`. None for other queries and impossible rows."""
        return self["answer"] if "answer" in self.columns else None

    @property
    def paths(self) -> list[Path] | dict[str, list[Path]] | None:
        """The unbeaten paths of `likeliest(path at t)`; by subject if there are several. Otherwise None."""
        if "paths" not in self._answers.columns:
            return None
        names = self._observations.cohort.subjects
        found: dict[str, Unbeaten] = {}
        for subject, own in zip(self._cases.subject.tolist(), self._answers.columns["paths"], strict=True):
            if found.setdefault(names[subject], own) is not own:
                raise ValueError("the loop changes the condition, and so the paths; ask `iter_paths(row)`")
        listed = {name: own.listed() for name, own in found.items()}
        return listed if len(names) > 1 else listed.get(names[0], [])

    def iter_paths(self, row: int = 0) -> Iterator[Path]:
        """The unbeaten paths behind one row, one at a time, however many there are."""
        if "paths" not in self._answers.columns:
            raise ValueError("only `likeliest(path at t)` has paths")
        return iter(self._answers.columns["paths"][row])

    @property
    def estimate(self) -> float | Floats | None:
        """The value under the point estimates. None unless everything uncertain has one."""
        return self["estimate"] if "estimate" in self.columns else None

    @property
    def ci_lower(self) -> float | Floats | None:
        """The lower confidence limit, by the delta method. None unless the model was fitted."""
        return self["ci_lower"] if "ci_lower" in self.columns else None

    @property
    def ci_upper(self) -> float | Floats | None:
        return self["ci_upper"] if "ci_upper" in self.columns else None

    @property
    def attained_lower(self) -> float | Floats | None:
        """The least value that a search over chains reached. None without `assume constant rates`."""
        return self["attained_lower"] if "attained_lower" in self.columns else None

    @property
    def attained_upper(self) -> float | Floats | None:
        return self["attained_upper"] if "attained_upper" in self.columns else None

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """Warnings about the table, or about a monitor's last reading; then notes on this query."""
        own = self._cases.span.file, self._cases.span.line
        return [*self._observations.warnings, *(x for x in self._notes() if (x.file, x.line) == own)]

    def attaining(self, end: str, row: int = 0) -> Member:
        """The chain that gives a row its attained "lower" or "upper" value."""
        if end not in ("lower", "upper"):
            raise ValueError(f'the end must be "lower" or "upper", not {end!r}')
        if not -len(self) <= row < len(self):
            raise IndexError(f"there is no row {row}: the query has {len(self):,}, numbered from 0")
        if self.attained_lower is None:
            raise ValueError("only numeric queries under `assume constant rates` have attained values")
        search = self._answers.search
        if not search or not (found := search.member(row % len(self), end == "upper")):
            raise ValueError("no chain was found that can produce this row's observations")
        return found

    @property
    def subject(self) -> str | NDArray:
        return self["subject"]

    @cached_property
    def columns(self) -> Columns:
        """Every column by name, always as an array."""
        return columns_of_query(self._observations, self._cases, self._answers)

    def _drawn(self) -> tuple[Cases, Columns]:
        return self._cases, self.columns | dict(self._answers.columns)

    def __getitem__(self, column: str) -> Any:
        """Any column, such as a loop variable's."""
        return _unwrapped(self.columns[column])

    def __len__(self) -> int:
        return len(self._cases.subject)


class Results(_Rows, Mapping[str, QueryResult]):
    """The result of each query, by name."""

    def __init__(
        self,
        observations: Observations,
        cases: Sequence[Cases],
        answers: Sequence[Answers],
        tol: float,
        notes: Callable[[], list[Diagnostic]] = list,
        parts: Sequence[Cases] | None = None,
    ) -> None:
        """`parts` has what was asked for the rows, if that is not their own cases."""
        self._parts = cases if parts is None else parts
        self._notes = notes
        self._observations = observations
        self._cases = cases
        self._answers = answers
        self._tol = tol
        self._queries = {
            c.name: QueryResult(observations, c, a, tol, notes) for c, a in zip(cases, answers, strict=True)
        }

    def __getitem__(self, name: str) -> QueryResult:
        if name not in self._queries:
            known = did_you_mean(str(name), self) or f"the queries are {listing(list(self)) or 'none'}"
            raise KeyError(f"no query is called `{name}`; {known}")
        return self._queries[name]

    def _set_aside(self, names: Sequence[str]) -> list[Answers]:
        """Takes out the rows of some queries, and keeps what was said about them."""
        self.diagnostics  # noqa: B018  (cached)
        found = [self._queries.pop(name)._answers for name in names]
        self._cases = [each._cases for each in self._queries.values()]
        self._answers = [each._answers for each in self._queries.values()]
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._queries)

    def __len__(self) -> int:
        return len(self._queries)

    @cached_property
    def columns(self) -> Columns:
        """All rows, by subject, then query, then loop value: an array for each column.

        Means and totals over the subjects come last.
        """
        last = len(self._observations.cohort.subjects)
        subjects = [np.full(len(c.subject), last) if c.is_of_cohort else c.subject for c in self._cases]
        return interleave([query.columns for query in self.values()], subjects)

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Warnings about the table; each impossible subject's first impossible row; notes on queries."""
        return [*self._observations.warnings, *self._impossible(), *self._notes()]

    def _impossible(self) -> list[Diagnostic]:
        rows = {row for a in self._answers for row in np.unique(a.impossible_row).tolist() if row >= 0}
        if not rows:
            return []
        seen = self._observations
        found = impossible(
            seen, pose(seen.chain, seen.cohort, [replace(c, replaced=None) for c in self._parts])[0]
        )
        return [found[row] for row in sorted(rows)]

    @property
    def caveats(self) -> list[str]:
        """A sentence for each way in which a query's search for attained values was less than thorough."""
        searches = ((c.name, a.search) for c, a in zip(self._cases, self._answers, strict=True) if a.search)
        return [f"for `{name}`, {caveat}" for name, search in searches for caveat in search.caveats]

    def count(self, status: str) -> int:
        """How many rows are "ok", "partial", "impossible" or "loose"."""
        return sum(int(np.count_nonzero(a.status == Status[status.upper()])) for a in self._answers)

    def plot(self, *queries: str, subject: str | None = None, ax: Any = None, lanes: bool = True) -> Any:
        """A matplotlib figure of the named queries, or of all; of one subject, or of the whole cohort.

        `ax` is the axes to draw into, or one for each panel. `lanes` has readings, actions and paths shown.
        """
        from icthmc_dsl.report.plots import draw

        chosen = [self[name]._drawn() for name in queries or self]
        return draw(chosen, self._observations, subject, ax, lanes)


def _unwrapped(column: NDArray) -> Any:
    return column.item() if len(column) == 1 else column
