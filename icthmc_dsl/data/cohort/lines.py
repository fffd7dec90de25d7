"""The lines of a table and the readings of `observe` lines, before they merge by time into rows."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from icthmc_dsl.data.cells.actions import actions_of
from icthmc_dsl.data.cells.convert import readings_of, subjects_of
from icthmc_dsl.data.cells.covariates import Covariates, covariate_cells, filled
from icthmc_dsl.data.cells.entry_marks import apply_marks, marks_of
from icthmc_dsl.data.cells.growth import check_growth
from icthmc_dsl.data.cells.reader import CellReader, OutputCells, StateCells, SystemCells
from icthmc_dsl.data.checks.events import check_events
from icthmc_dsl.data.checks.outliers import check_covariate, check_outliers
from icthmc_dsl.data.checks.repeats import check_repeats
from icthmc_dsl.data.checks.subjects import check_subjects
from icthmc_dsl.data.cohort.likelihood import has_reading, log_likelihood, of_state, taken, without_readings
from icthmc_dsl.data.cohort.summary import Summary
from icthmc_dsl.data.table import Table
from icthmc_dsl.data.times.dates import time_text, times_of
from icthmc_dsl.data.times.observed_dates import observed_times
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.dates.calendar import Calendar
from icthmc_dsl.model.outputs.readings import Among, Column, Reading
from icthmc_dsl.model.specification import Observation, Specification
from icthmc_dsl.model.timeline.exact import Mark
from icthmc_dsl.model.timeline.timeline import NO_ACTION
from icthmc_dsl.records import dataclass

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Lines:
    """In order of subject, then time."""

    subject: Ints
    times: Floats
    log_likelihood: Floats  # lines x sides x states
    origin: Ints  # a line of the table, or ~i for the model's observation i
    is_reading: Bools
    mark: Ints  # a `Mark`
    action: Ints  # or NO_ACTION
    states: Bools  # lines x states: what a reading of the state allows; no columns unless the start needs it
    source: Ints  # its row among the table's readings, or ~row among those of the `observe` lines

    def take(self, order: Ints) -> "Lines":
        return Lines(*(array[order] for array in vars(self).values()))

    def merged_with(self, other: "Lines") -> "Lines":
        both = Lines(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))
        return both.take(np.lexsort((both.times, both.subject)))


class Readings(NamedTuple):
    columns: Mapping[str, Column]
    covariates: Mapping[str, Floats]


class RowReadings(NamedTuple):
    """Readings, each with the cohort's row that it belongs to."""

    columns: Mapping[str, Column]
    covariates: Mapping[str, Floats]
    row: Ints


class Contents(NamedTuple):
    """The lines, with what else their table gave."""

    lines: Lines
    subjects: tuple[str, ...] = ("",)
    file: str = ""
    covariates: Covariates | None = None
    calendar: Calendar | None = None
    summary: Summary | None = None
    warnings: tuple[Diagnostic, ...] = ()
    in_table: Readings = Readings({}, {})
    observed: Readings = Readings({}, {})


def table_contents(table: Table, specification: Specification, is_first_pass: bool = True) -> Contents:
    """Only the first pass looks for doubtful rows: a later one is under a narrower model."""
    mistakes: list[Diagnostic] = []
    subjects = _attempt(mistakes, subjects_of, table)
    ids, subject = subjects or (("",), np.zeros(len(table.lines), dtype=np.int64))
    _attempt(mistakes, check_subjects, ids, partial(table.first_place, subject), specification)
    times, calendar = _attempt(mistakes, times_of, table, subject, specification) or (None, None)
    readers = _readers(table, specification).items()
    columns = {n: c for n, reader in readers if (c := _attempt(mistakes, readings_of, table, n, reader))}
    values: dict[str, Floats] = {}
    empty = 0
    for name, covariate in specification.covariates.items():
        given = _attempt(mistakes, covariate_cells, table, covariate, specification.recodings.get(name, {}))
        if given is not None:
            empty += int(np.isnan(given).sum())
            if covariate.grows and times is not None:
                _attempt(mistakes, check_growth, table, covariate, given, subject, times, specification)
            if (full := _attempt(mistakes, filled, table, covariate, given, subject, times)) is not None:
                values[name] = full
            _attempt(mistakes, check_covariate, table, specification, name, given)
    marks = _attempt(mistakes, marks_of, table, specification)
    actions = _attempt(mistakes, actions_of, table, specification)
    if mistakes or times is None or marks is None or actions is None:
        raise ModelError(*mistakes)
    logs = log_likelihood(specification, columns, values, len(times), table.place)
    apply_marks(table, marks, logs, specification)
    are_read = list(map(has_reading, columns.values()))
    is_reading = reduce(np.logical_or, are_read, marks == Mark.ENTRY.value)
    states = _states(specification, columns, len(times))
    rows = np.arange(len(times))
    lines = Lines(subject, times, logs, table.lines, is_reading, marks, actions, states, rows)
    if (subject[1:] < subject[:-1]).any():
        rows = np.argsort(subject, kind="stable")
        lines = lines.take(rows)
    _check_order(lines, table, rows, calendar)
    warnings = []
    if is_first_pass:
        is_tied = (lines.times[1:] == lines.times[:-1]) & (lines.subject[1:] == lines.subject[:-1])
        check_events(table, specification.chain, subject, logs[:, 0])
        warnings += check_outliers(table.place, specification, columns, values, logs[:, 0])
        warnings += check_repeats(table, specification, columns, values, rows, is_tied)
    ordered = {name: each[rows] for name, each in values.items()}
    covariates = Covariates(lines.subject, lines.times, ordered, specification.covariates)
    missing = sum(len(is_read) - int(np.count_nonzero(is_read)) for is_read in are_read)
    summary = Summary(len(ids), len(times), missing, table.remark, empty, int((actions != NO_ACTION).sum()))
    return Contents(
        lines, ids, table.file, covariates, calendar, summary, tuple(warnings), Readings(columns, values)
    )


def _states(specification: Specification, columns: Mapping[str, Column], count: int) -> Bools:
    chain = specification.chain
    if chain.is_initial_observed and "state" in columns:
        return (of_state(columns["state"], chain.states) == 0) & has_reading(columns["state"])[:, None]
    return np.zeros((count, len(chain.states) * chain.is_initial_observed), dtype=bool)


def _attempt(mistakes: list[Diagnostic], convert: Callable[..., T], *arguments: object) -> T | None:
    """One run reports the mistakes of every column."""
    try:
        return convert(*arguments)
    except ModelError as failure:
        mistakes += failure.diagnostics
        return None


def _readers(table: Table, specification: Specification) -> dict[str, CellReader]:
    chain = specification.chain
    cells = SystemCells(chain.space.states, chain.sets) if chain.space else StateCells(chain.states)
    readers: dict[str, OutputCells | StateCells | SystemCells] = {"state": cells}
    for output in specification.outputs:
        readers |= {name: OutputCells(name, output) for name in output.components}
    return {
        name: CellReader(reader, specification.recodings.get(name, {}))
        for name, reader in readers.items()
        if name in table.columns
    }


def _check_order(lines: Lines, table: Table, rows: Ints, calendar: Calendar | None) -> None:
    times, subject = lines.times, lines.subject
    goes_back = (times[1:] < times[:-1]) & (subject[1:] == subject[:-1])

    def describe(at: int) -> Diagnostic:
        earlier, later = (time_text(time, subject[at], calendar) for time in times[at : at + 2])
        return messages.time_goes_backwards(table.place(rows[at + 1]), later, earlier, lines.origin[at])

    if goes_back.any():
        raise table.refuse("time", np.flatnonzero(goes_back), describe)


def no_lines(specification: Specification) -> Lines:
    none = np.zeros(0, dtype=np.int64)
    logs = without_readings(specification, 0)
    states = _states(specification, {}, 0)
    return Lines(none, np.zeros(0), logs, none, np.zeros(0, dtype=bool), none, none, states, none)


def observed_lines(
    specification: Specification,
    subjects: Sequence[str],
    covariates: Covariates | None,
    calendar: Calendar | None,
    is_first_pass: bool,
) -> tuple[Lines, list[Diagnostic], Readings]:
    """The `observe` lines, once for each subject, the warnings about them, and what they read."""
    observations = specification.observations
    rows = _rows_of(specification)
    columns = {
        name: _column(observations, rows, name) for name in dict.fromkeys(o.name for o in observations)
    }
    by_subject = observed_times(specification, calendar, len(subjects))
    order = np.tile(np.argsort(by_subject[0], kind="stable"), len(subjects))
    subject = np.repeat(np.arange(len(subjects)), len(observations))
    times = by_subject[subject, order]
    states = _states(specification, columns, len(observations))[order]
    uses_covariates = any(output.uses_covariates for output in specification.outputs)
    values: dict[str, Floats] = {}
    if covariates and uses_covariates:  # else one likelihood serves every subject
        values = covariates.at(covariates.rows_in_force(subject, times), times)
        columns = {name: taken(column, order) for name, column in columns.items()}

    def place(row: int) -> messages.Place:
        if values:
            return messages.Place(observations[order[row]].span, subjects[subject[row]])
        return messages.Place(observations[row].span)

    logs = log_likelihood(specification, columns, values, len(order if values else observations), place)
    warnings = []
    if is_first_pass:
        warnings = check_outliers(place, specification, columns, values, logs[:, 0], is_table=False)
    logs = logs if values else logs[order]
    by_flag = {None: Mark.UNSTATED, False: Mark.NO_ENTRY, True: Mark.ENTRY}
    marks = np.array([by_flag[each.is_entry] for each in observations], dtype=np.int64)[order]
    logs[marks == Mark.ENTRY] += np.where(specification.chain.exact, 0, -np.inf)
    is_reading = np.ones(len(times), dtype=bool)
    actions = np.full(len(times), NO_ACTION)
    source = ~(np.arange(len(order)) if values else order)
    lines = Lines(subject, times, logs, ~order, is_reading, marks, actions, states, source)
    return lines, warnings, Readings(columns, values)


def _rows_of(specification: Specification) -> list[int]:
    """Where each reading is weighed. A vector's components at one time share the row of the first.

    A component that is read again at that time belongs to a further vector.
    """
    vectors = {name: output.components for output in specification.outputs for name in output.components}
    repeats: Counter[tuple[float, str]] = Counter()
    firsts: dict[object, int] = {}
    rows = []
    for row, observation in enumerate(specification.observations):
        time, name = observation.time, observation.name
        repeats[time, name] += 1
        rows.append(firsts.setdefault((time, vectors.get(name), repeats[time, name]), row))
    return rows


def _column(observations: Sequence[Observation], rows: Sequence[int], name: str) -> Column:
    numbers, codes = np.full(len(observations), np.nan), np.full(len(observations), -1)
    readings: dict[Reading, int] = {}
    for row, observation in zip(rows, observations, strict=True):
        if observation.name != name:
            continue
        match list(observation.reading.values) if isinstance(observation.reading, Among) else None:
            case [float(point)]:
                numbers[row] = point
            case _:
                codes[row] = readings.setdefault(observation.reading, len(readings))
    return Column(numbers, codes, tuple(readings))
