"""A model's observations as a cohort, with the way back from each row to the lines that gave it."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.data.checks.beginnings import check_beginnings
from icthmc_dsl.data.cohort.actions import scheduled
from icthmc_dsl.data.cohort.first_states import first_states
from icthmc_dsl.data.cohort.likelihood import readings_at, taken
from icthmc_dsl.data.cohort.lines import (
    Contents,
    Lines,
    RowReadings,
    no_lines,
    observed_lines,
    table_contents,
)
from icthmc_dsl.data.cohort.recorded import Recorded
from icthmc_dsl.data.cohort.summary import Summary
from icthmc_dsl.data.sources import Data, read_table
from icthmc_dsl.data.table import MOST_REPORTED, Table
from icthmc_dsl.data.times.observed_dates import calendar_without_table
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.diagnostics.catalogue import exact
from icthmc_dsl.diagnostics.catalogue.initial import no_first_state
from icthmc_dsl.model.arrays import Bools, Floats, Ints, owners
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.dates.calendar import Calendar
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.outputs.sheet import Draws, Sheet
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.compound import Compound
from icthmc_dsl.model.specification import Observation, Specification
from icthmc_dsl.model.timeline.cohort import Cohort, least_side
from icthmc_dsl.model.timeline.exact import EntryOrStay, entries_within, find_entries
from icthmc_dsl.records import dataclass

MOST_LIKELIHOODS = 250_000_000  # rows x states: 2 GB


@dataclass(frozen=True, eq=False)
class Origins:
    """The cohort's row `r` merges the lines `bounds[r]:bounds[r + 1]`."""

    file: str
    inline: tuple[Observation, ...]
    origin: Ints  # of each line
    bounds: Ints
    marks: Ints  # a `Mark` for each row

    def spans(self, row: int) -> list[Span]:
        origins = self.origin[self.bounds[row] : self.bounds[row + 1]].tolist()
        return [Span(self.file, line=at) if at >= 0 else self.inline[~at].span for at in origins]


@dataclass(frozen=True, eq=False)
class Observations:
    chain: Chain  # whose states the likelihoods are for
    cohort: Cohort
    origins: Origins
    summary: Summary | None = None  # if there is a table
    dated_variables: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by query
    table: Table | None = None  # kept if an output is imprecise or may be fitted, to be read again
    warnings: tuple[Diagnostic, ...] = ()  # about the readings
    recorded: Recorded | None = None
    unit: str | None = None  # of time, if the model names one

    @property
    def calendar(self) -> Calendar | None:
        return self.cohort.calendar

    def place(self, row: int) -> messages.Place:
        return messages.Place(self.origins.spans(row)[0], self.cohort.subjects[self._subject(row)])

    def time_text(self, row: int) -> str:
        return self.cohort.time_text(self.cohort.times[row], self._subject(row))

    def labels(self, cases: Cases) -> dict[str, NDArray]:
        """The values of a query's loop variables, with dates for those that are times."""
        if self.calendar is None:
            return cases.labels
        dated = self.dated_variables.get(cases.name, ())
        return cases.labels | {
            name: self.calendar.labels(cases.labels[name], cases.subject) for name in dated
        }

    def reread(self, specification: Specification) -> Cohort:
        """The same rows and exact entries, under a model whose outputs are members of ours."""
        logs = _contents(specification, self.table, is_first_pass=False).lines.log_likelihood
        return self.cohort.with_likelihoods(np.add.reduceat(logs, self.origins.bounds[:-1], axis=0))

    def readings(self, specification: Specification) -> list[RowReadings]:
        """Those of the kept table, and then those of the `observe` lines."""
        return self._readings(_contents(specification, self.table, is_first_pass=False))

    def _readings(self, contents: Contents) -> list[RowReadings]:
        source, row = contents.lines.source, owners(self.origins.bounds)
        return [
            RowReadings(
                {name: taken(column, own[own >= 0]) for name, column in columns.items()},
                {name: column[own[own >= 0]] for name, column in covariates.items()},
                row[own >= 0],
            )
            for (columns, covariates), own in ((contents.in_table, source), (contents.observed, ~source))
        ]

    def sheet(self, specification: Specification) -> Sheet:
        """The readings of the imprecise outputs, by the cohort's rows."""
        outputs = [output for output in specification.outputs if output.is_imprecise]
        draws = _draws(self.readings(specification), outputs) if outputs else []
        return Sheet(tuple(draws), self.cohort.log_likelihood)

    def apart(self, specification: Specification, outputs: Sequence[Output]) -> tuple[Floats, list[Draws]]:
        """The rows' log-likelihoods under a model with precise outputs, and the readings of these."""
        contents = _contents(specification, self.table, is_first_pass=False)
        logs = np.add.reduceat(contents.lines.log_likelihood[:, 0], self.origins.bounds[:-1], axis=0)
        return logs, _draws(self._readings(contents), outputs)

    def check_first_states(self) -> None:
        """Raises ModelError where `initial observed` finds no state."""
        starts = self.cohort.observed_starts
        if starts is not None and len(rows := self.cohort.offsets[:-1][~starts.any(axis=1)]):
            places = map(self.place, rows[:MOST_REPORTED].tolist())
            raise ModelError(*(no_first_state(place, self.chain.states) for place in places))

    def _subject(self, row: int) -> int:
        return int(self.cohort.subjects_of(row))

    def other_lines(self, row: int) -> list[Span]:
        """Those that the row merges with the line at its `place`."""
        first, *rest = self.origins.spans(row)
        return [span for span in rest if (span.file, span.line) != (first.file, first.line)]


def _draws(readings: Sequence[RowReadings], outputs: Sequence[Output]) -> list[Draws]:
    return [
        Draws(each, readings_at(each, columns, np.arange(len(row))), covariates, row)
        for columns, covariates, row in readings
        for each in outputs
        if not columns.keys().isdisjoint(each.components)
    ]


def gather(specification: Specification, data: Data | Table | None = None) -> Observations:
    """The table's rows and the `observe` lines. `data` replaces the table that the model names."""
    observations = merged_rows(specification, data)
    observations.check_first_states()
    chain, cohort = specification.chain, observations.cohort
    check_beginnings(specification, specification.queries, cohort)
    try:
        is_entry = find_entries(chain, cohort, observations.origins.marks)
    except EntryOrStay as unclear:
        place, time = observations.place(unclear.row), observations.time_text(unclear.row)
        states = [chain.states[state] for state in np.flatnonzero(unclear.states).tolist()]
        remedy = exact.MARK_IN_TABLE if place.span.file == observations.origins.file else exact.MARK_IN_MODEL
        raise ModelError(exact.entry_or_stay(place, time, states, remedy)) from None
    if not is_entry.any():
        return observations
    return replace(observations, cohort=replace(cohort, is_entry=is_entry))


def merged_rows(specification: Specification, data: Data | Table | None) -> Observations:
    """As `gather`, but no row is yet an exact entry: that depends on the subject's earlier rows."""
    table = data if isinstance(data, Table) else read_table(data, specification)
    contents = _contents(specification, table)
    lines, subjects, file, covariates, calendar, summary, warnings, in_table, observed = contents
    bounds = _row_bounds(lines, specification.chain.exact)
    if calendar is None and any(query.runs_over_dates for query in specification.queries):
        calendar = specification.dating.calendar(len(subjects))
    cohort = _cohort(subjects, lines, bounds[:-1], specification.start, calendar)
    if covariates and covariates.columns:
        rows_before = np.cumsum(lines.origin >= 0, dtype=np.int64)[bounds[1:] - 1]
        cohort = covariates.added_to(cohort, rows_before)
    elif specification.covariates:
        cohort = _with_stand_ins(cohort, specification)
    actions, doubts = scheduled(specification, lines, file, cohort)
    if actions is not None:
        cohort = replace(cohort, actions=actions)
    if specification.chain.is_initial_observed and len(cohort.times):
        cohort = replace(cohort, observed_starts=first_states(cohort, lines, bounds))
    marks = np.maximum.reduceat(lines.mark, bounds[:-1])
    origins = Origins(file, specification.observations, lines.origin, bounds, marks)
    timed = {query.name: query.time_variables for query in specification.queries} if calendar else {}
    kept = table if specification.unfitted or cohort.lower_log_likelihood is not None else None
    recorded = Recorded(bounds[cohort.offsets], lines.times, lines.source, in_table.columns, observed.columns)
    unit = specification.dating.unit
    observations = Observations(
        specification.chain, cohort, origins, summary, timed, kept, (*warnings, *doubts), recorded, unit
    )
    if specification.start is not None and (early := cohort.times < specification.start).any():
        row = int(early.argmax())
        start = cohort.time_text(specification.start, 0)
        raise ModelError(messages.before_start(observations.place(row), observations.time_text(row), start))
    return observations


def _row_bounds(lines: Lines, listed: Bools) -> Ints:
    """The lines of one subject and time make one row, unless an exact entry falls between them."""
    is_first = np.ones(len(lines.times) + 1, dtype=bool)
    is_first[1:-1] = (lines.times[1:] != lines.times[:-1]) | (lines.subject[1:] != lines.subject[:-1])
    bounds = is_first.nonzero()[0]
    if len(bounds) == len(is_first) or not listed.any():
        return bounds
    allows = lines.log_likelihood[:, 0] > -np.inf
    for row in np.flatnonzero(~np.logical_and.reduceat(allows, bounds[:-1]).any(axis=1)):
        for place in entries_within(allows[bounds[row] : bounds[row + 1]], listed):
            is_first[bounds[row] + place] = True
    return np.flatnonzero(is_first)


def _contents(specification: Specification, table: Table | None, is_first_pass: bool = True) -> Contents:
    inline = specification.observations
    if inline:
        _check_size(specification, len(inline), inline[0].span)
    if table is None:
        for covariate in specification.covariates.values():
            if inline or not _is_always_replaced(covariate.name, specification):
                raise ModelError(messages.covariate_without_table(covariate.span, covariate.name))
        calendar = calendar_without_table(specification)
        if not inline:
            return Contents(no_lines(specification), calendar=calendar)
        observed, warnings, read = observed_lines(specification, [""], None, calendar, is_first_pass)
        return Contents(observed, calendar=calendar, warnings=tuple(warnings), observed=read)
    _check_size(specification, len(table.lines), Span(table.file))
    contents = table_contents(table, specification, is_first_pass)
    if not inline:
        return contents
    _check_size(specification, len(table.lines) + len(contents.subjects) * len(inline), Span(table.file))
    observed, warnings, read = observed_lines(
        specification, contents.subjects, contents.covariates, contents.calendar, is_first_pass
    )
    return contents._replace(
        lines=contents.lines.merged_with(observed), warnings=(*contents.warnings, *warnings), observed=read
    )


def _is_always_replaced(name: str, specification: Specification) -> bool:
    """Whether every part of every query gives the covariate a value, so that none needs a table."""
    parts = [part.replacements for query in specification.queries for part in query.parts]
    is_grouped = any(isinstance(query, Compound) and query.by for query in specification.queries)
    is_given = all(each and name in each.covariates and not each.relative for each in parts)
    return bool(parts) and is_given and not is_grouped


def _with_stand_ins(cohort: Cohort, specification: Specification) -> Cohort:
    """Without a table, the covariates are those of the first case. The rates must be valid there anyway."""
    for part in (part for query in specification.queries for part in query.parts):
        _, frame = part.unrolled(cohort)
        if part.replacements and frame.size:
            values = part.replacements.of(frame, np.full(frame.size, -np.inf)).values
            first = {name: values[name][:1] for name in specification.covariates}
            return replace(cohort, covariates=first, declared=specification.covariates)
    covariate = next(iter(specification.covariates.values()))
    raise ModelError(messages.covariate_without_table(covariate.span, covariate.name))


def _check_size(specification: Specification, rows: int, span: Span) -> None:
    states = len(specification.chain.states)
    if rows * states > MOST_LIKELIHOODS:
        raise ModelError(messages.too_many_likelihoods(span, rows, states, MOST_LIKELIHOODS))


def _cohort(
    subjects: tuple[str, ...], lines: Lines, firsts: Ints, start: float | None, calendar: Calendar | None
) -> Cohort:
    subject, times, logs = lines.subject, lines.times, lines.log_likelihood
    if len(firsts) < len(times):
        subject, times, logs = subject[firsts], times[firsts], np.add.reduceat(logs, firsts, axis=0)
    offsets = subject.searchsorted(np.arange(len(subjects) + 1))
    is_reading = np.logical_or.reduceat(lines.is_reading, firsts)
    starts = _starts(times, offsets, start)
    return Cohort(
        subjects,
        offsets,
        starts,
        times,
        logs[:, 0],
        is_reading,
        np.zeros(len(times), dtype=bool),
        lower_log_likelihood=least_side(logs),
        calendar=calendar,
    )


def _starts(times: Floats, offsets: Ints, start: float | None) -> Floats:
    if start is None and len(times):
        return times[offsets[:-1]]
    return np.full(len(offsets) - 1, start or 0.0, dtype=np.float64)
