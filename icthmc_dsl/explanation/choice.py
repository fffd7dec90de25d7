"""Which of a query's rows is meant."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.diagnostics.catalogue.wording import listing
from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.report.columns import cells
from icthmc_dsl.report.table import plain

LoopValues = Mapping[str, float | str | date]


def matching_rows(observations: Observations, cases: Cases, subject: str | None, at: LoopValues) -> Ints:
    """Raises ValueError if there are none."""
    subjects = observations.cohort.subjects
    if subject is not None and cases.is_of_cohort:
        raise ValueError(f"`{cases.name}` sums up the subjects, so it has no row for `{subject}` alone")
    if subject is not None and str(subject) not in subjects:
        known = f"the ids are {listing(subjects)}" if any(subjects) else "the data has no `subject` column"
        raise ValueError(f"no subject is called `{subject}`; {known}")
    is_meant = cases.subject >= 0 if subject is None else cases.subject == subjects.index(str(subject))
    if not is_meant.any():
        raise ValueError(f"`{cases.name}` has no rows to explain, because its loop is empty")
    labels = observations.labels(cases)
    for name, value in at.items():
        if name not in labels:
            known = f"it has {listing(list(labels), 'and')}" if labels else "it has no loop"
            raise ValueError(f"`{cases.name}` has no loop variable `{name}`; {known}")
        if not (narrowed := is_meant & _equal(labels[name], value)).any():
            known = listing(list(dict.fromkeys(map(plain, cells(labels[name][is_meant])))))
            raise ValueError(f"`{name}` is never {value} here; it is {known}")
        is_meant = narrowed
    return np.flatnonzero(is_meant)


def row_name(observations: Observations, cases: Cases) -> str:
    """That of the first."""
    subject = "" if cases.is_of_cohort else observations.cohort.subjects[cases.subject[0]]
    labels = observations.labels(cases).items()
    values = [f"{name} = {plain(cells(column[:1])[0])}" for name, column in labels]
    return ", ".join([cases.name, *[f"subject {plain(subject)}"] * bool(subject), *values])


def _equal(column: np.ndarray, value: float | str | date) -> Bools:
    """Numbers match to the 12 digits that a table shows."""
    with suppress(ValueError, TypeError):
        if column.dtype != object:
            return np.isclose(column, float(value), rtol=1e-11, atol=0)  # type: ignore[arg-type]
        if isinstance(column[0], datetime):
            return column == datetime.fromisoformat(str(value))
        return column == str(value)
    return np.zeros(len(column), dtype=bool)
