"""The results of many batches as one text, without holding them in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

import numpy as np

from icthmc_dsl.data import Summary
from icthmc_dsl.data.spool import Spool
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.report.columns import Columns, interleave, is_day
from icthmc_dsl.report.export import to_csv, to_json
from icthmc_dsl.report.markup import latex, markdown
from icthmc_dsl.report.results import Results
from icthmc_dsl.report.rounding import rounded
from icthmc_dsl.report.table import Markup, cell_texts, textual


class SpooledResults:
    """The rows wait on disk, since the last batch can still hold a mistake, or change how dates are shown."""

    def __init__(self, batches: Iterable[Results]) -> None:
        self.summary: Summary | None = None
        self.diagnostics: list[Diagnostic] = []
        self.caveats: list[str] = []
        self.columns: Columns = {}  # without rows
        self._spool = Spool()
        self._queries = 0
        self._tol = 1.0
        self._has_subjects = False
        self._counts: Counter[str] = Counter()
        self._timed: set[str] = set()  # the columns with a time of day
        for results in batches:
            self._add_rows(results.columns)
            self._add_remarks(results)

    def __len__(self) -> int:
        return self._queries

    def count(self, status: str) -> int:
        return self._counts[status]

    def to_csv(self, digits: int | None = None) -> Iterator[str]:
        yield (header := to_csv(rounded(self.columns, digits)))
        yield from (to_csv(rounded(columns, digits)).removeprefix(header) for columns in self._batches())

    def to_json(self, digits: int | None = None) -> Iterator[str]:
        yield "["
        for number, columns in enumerate(self._batches()):
            text = to_json(rounded(columns, digits))
            yield "," * (number > 0) + text.removeprefix("[").removesuffix("\n]\n")
        yield "\n]\n"

    def to_markdown(self, digits: int | None = None) -> Iterator[str]:
        return self._marked_up(markdown, digits)

    def to_latex(self, digits: int | None = None) -> Iterator[str]:
        return self._marked_up(latex, digits)

    def _marked_up(self, markup: Markup, digits: int | None) -> Iterator[str]:
        names = [name for name in rounded(self.columns, digits) if name != "subject" or self._has_subjects]
        batches = (cell_texts(columns, self._tol, digits) for columns in self._batches())
        rows = (row for texts in batches for row in zip(*(texts[name] for name in names), strict=True))
        return markup(names, rows, textual(self.columns))

    def _add_rows(self, columns: Columns) -> None:
        self.columns |= {name: column[:0].copy() for name, column in columns.items()}
        self.columns = interleave([self.columns], [np.zeros(0)])
        texts = {name: set(column.tolist()) for name, column in columns.items() if column.dtype == object}
        self._has_subjects |= any(texts.get("subject", ()))
        for name, values in texts.items():
            if any(isinstance(value, datetime) and not is_day(value) for value in values):
                self._timed.add(name)
        if len(columns["query"]):
            self._spool.add(columns)

    def _add_remarks(self, results: Results) -> None:
        """Of each kind of note on a query, the first is kept."""
        noted = {(found.code, found.span) for found in self.diagnostics if found.severity == "note"}
        self.diagnostics += [found for found in results.diagnostics if (found.code, found.span) not in noted]
        self.caveats += results.caveats
        self._queries = len(results)
        self._tol = results._tol
        self._counts.update({status: results.count(status) for status in ("impossible", "loose")})
        if more := results.summary:
            self.summary = self.summary.plus(more) if self.summary else more

    def _batches(self) -> Iterator[Columns]:
        for batch in self._spool:
            columns = interleave([self.columns, batch], [np.zeros(len(batch["query"]))])
            for name in self._timed:
                texts = [cell.isoformat() if isinstance(cell, datetime) else cell for cell in columns[name]]
                columns[name] = np.array(texts, dtype=object)
            yield columns
