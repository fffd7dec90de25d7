"""The rows of all queries as one table of columns."""

from collections.abc import Sequence
from datetime import datetime, time

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.data import Observations
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases

# A column holds floats, with NaN for an empty cell, or objects (text, dates, numbers), with None.
Columns = dict[str, NDArray]

_KEYS = ("subject", "query")
_ANSWERS = ("lower", "upper", "error", "status")
_OPTIONAL = ("answer", "estimate", "ci_lower", "ci_upper", "attained_lower", "attained_upper")
_STATUS_NAMES = np.array([status.name.lower() for status in Status], dtype=object)


def columns_of_query(observations: Observations, cases: Cases, answers: Answers) -> Columns:
    subjects = np.array(observations.cohort.subjects, dtype=object)[cases.subject]
    return {
        "subject": np.full(len(subjects), "", dtype=object) if cases.is_of_cohort else subjects,
        "query": np.full(len(cases.subject), cases.name, dtype=object),
        **{name: _as_column(values) for name, values in observations.labels(cases).items()},
        "lower": answers.lower,
        "upper": answers.upper,
        "error": answers.error,
        "status": _STATUS_NAMES[answers.status],
        **{name: answers.columns[name] for name in _OPTIONAL if name in answers.columns},
    }


def interleave(queries: Sequence[Columns], subjects: Sequence[NDArray]) -> Columns:
    """Rows by subject, then query, then loop value. `subjects` numbers each query's rows."""
    if not queries:
        return {name: np.empty(0) for name in _KEYS + _ANSWERS}
    names = dict.fromkeys(name for query in queries for name in query)
    loops = [name for name in names if name not in _KEYS + _ANSWERS + _OPTIONAL]
    optional = [name for name in _OPTIONAL if name in names]
    order = np.argsort(np.concatenate(subjects), kind="stable")
    return {name: _joined(queries, name)[order] for name in (*_KEYS, *loops, *_ANSWERS, *optional)}


def cells(column: NDArray) -> list[float | str | None]:
    """Python values, with None for an empty cell and ISO 8601 text for a date."""
    values = np.where(column != column, np.array(None), column).tolist()
    if column.dtype != object or not any(issubclass(kind, datetime) for kind in set(map(type, values))):
        return values
    dates = {value for value in values if isinstance(value, datetime)}
    are_days = all(map(is_day, dates))
    texts = {date: (date.date() if are_days else date).isoformat() for date in dates}
    return [texts.get(value, value) for value in values]


def is_day(date: datetime) -> bool:
    return date.time() == time() and not date.tzinfo


def _as_column(values: NDArray) -> NDArray:
    return values.astype(float if values.dtype.kind in "iuf" else object, copy=False)


def _joined(queries: Sequence[Columns], name: str) -> NDArray:
    holds_text = any(query[name].dtype == object for query in queries if name in query)
    empty = None if holds_text else np.nan
    return np.concatenate([q[name] if name in q else np.full(len(q["query"]), empty) for q in queries])
