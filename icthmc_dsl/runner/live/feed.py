"""Single readings to rows. They are read as a short table, so that they mean what a table's would."""

from collections.abc import Mapping
from dataclasses import field, replace
from operator import itemgetter
from typing import Any

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.data.cells.covariates import is_empty_cell
from icthmc_dsl.data.cells.entry_marks import UNSTATED
from icthmc_dsl.data.cohort.observations import merged_rows
from icthmc_dsl.data.columns.headers import output_names
from icthmc_dsl.data.table import text_of
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import monitor as messages
from icthmc_dsl.diagnostics.catalogue import names, tables
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass

Row = Mapping[str, Any]
Witnesses = Mapping[tuple[str, str], tuple[int, Row]]  # by covariate and kind: a row and its number
_EMPTY = np.nan  # unlike None, it leaves a column of floats one, which is read far sooner than text


@dataclass(frozen=True, eq=False)
class Feed:
    """What the next reading needs of the earlier ones. Only rows from `since` on can still change."""

    specification: Specification  # with just the `observe` lines from `since` on
    count: int = 0
    since: float = -np.inf  # the time of the last reading
    first: Row | None = None  # the first time and its covariates: dates may count from it
    latest: tuple[Row, ...] = ()  # the readings at `since`
    # What an empty cell of a covariate means depends on earlier rows: these, of those before `latest`.
    witnesses: Witnesses = field(default_factory=dict)
    later_witnesses: Witnesses = field(default_factory=dict)  # and of all so far

    @property
    def span(self) -> Span:
        """The next reading's."""
        return Span("<reading>", line=self.count + 1)

    def read(self, time: Any, values: Row) -> tuple[Observations, "Feed"]:
        """Observations that hold every row from `since` on, and the feed after them. Raises ModelError."""
        row = self._row(time, values)
        first = self.first or self._without_readings(row)
        earlier = dict(sorted(self.witnesses.values(), key=itemgetter(0)))
        rows = [first, *earlier.values(), *self.latest, row]
        table = {name: [each[name] for each in rows] for name in row}
        if self._can_spare_states() and all(cell is _EMPTY for cell in table["state"]):
            del table["state"]
        try:
            observations = merged_rows(self.specification, table)
        except ModelError as failure:
            raise ModelError(*dict.fromkeys(self._moved(d, row) for d in failure.diagnostics)) from None
        if observations.warnings:
            own = (found for found in observations.warnings if found.line == len(rows))
            observations = replace(observations, warnings=tuple(self._moved(found, row) for found in own))
        place = _row_of_line(observations, len(rows))
        since = float(observations.cohort.times[place])
        is_new = since != self.since
        return observations, Feed(
            specification=self._from(since),
            count=self.count + 1,
            since=since,
            first=first,
            latest=(row,) if is_new else (*self.latest, row),
            witnesses=self.later_witnesses if is_new else self.witnesses,
            later_witnesses={**self.later_witnesses, **self._witnessed(row, observations.cohort, place)},
        )

    def _can_spare_states(self) -> bool:
        stated = self.specification
        return bool(stated.outputs) and not ("state" in stated.recodings or stated.chain.is_initial_observed)

    def _witnessed(self, row: Row, cohort: Cohort, place: int) -> Witnesses:
        kinds = []
        for name, values in cohort.covariates.items():
            is_empty = is_empty_cell(
                text_of(row[name]), cohort.declared[name], self.specification.recodings.get(name, {})
            )
            kinds.append((name, "empty" if is_empty else "last"))
            if not is_empty and values[place] != values[-1]:
                kinds.append((name, "changed"))
        return dict.fromkeys(kinds, (self.count, self._without_readings(row)))

    def _without_readings(self, row: Row) -> Row:
        return {**row, **dict.fromkeys(self._readable(), _EMPTY), **self._no_mark()}

    def _no_mark(self) -> Row:
        return {"entry": UNSTATED} if "entry" in self.specification.columns else {}

    def _readable(self) -> list[str]:
        return [
            "state",
            *output_names(self.specification),
            *["action"] * bool(self.specification.chain.actions),
        ]

    def _row(self, time: Any, values: Row) -> dict[str, Any]:
        known = [*self._readable(), *self.specification.covariates, *self._no_mark()]
        for name in values:
            if name not in known:
                space = self.specification.chain.space
                if space and any(each.name == name for each in space.states.variables):
                    raise ModelError(names.variable_as_reading(self.span, name))
                wanted = "an output, a covariate or `state`"
                raise ModelError(names.unknown_name(self.span, name, wanted, known))
        given = {name: _as_cell(value) for name, value in values.items() if value is not None}
        return {"time": time, **dict.fromkeys(known, _EMPTY), **self._no_mark(), **given}

    def _moved(self, found: Diagnostic, row: Row) -> Diagnostic:
        """A message about the short table, as one about the reading."""
        if found.code == "time-goes-backwards":
            return messages.reading_goes_backwards(self.span, str(row["time"]), str(self.latest[-1]["time"]))
        if found.code in ("repeated-row", "repeated-reading"):
            return tables.as_reading(found, self.span)
        return replace(found, span=self.span) if found.file == "<data>" else found

    def _from(self, time: float) -> Specification:
        if not self.specification.observations:
            return self.specification
        observations = self.specification.observations
        # The earliest line may be the first row, from which `do` lines count.
        earliest = min(each.time for each in observations) if self.specification.decisions else None
        pending = tuple(
            each for each in observations if each.date or each.time >= time or each.time == earliest
        )
        return replace(self.specification, observations=pending)


def _as_cell(value: Any) -> Any:
    return "{" + ", ".join(sorted(map(str, value))) + "}" if isinstance(value, set | frozenset) else value


def _row_of_line(observations: Observations, line: int) -> int:
    origins = observations.origins
    return int(origins.bounds.searchsorted((origins.origin == line).argmax(), side="right") - 1)
