"""A simulated cohort, as the table that the model reads."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.actions import moved_states
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.dates.calendar import UNITS, UNIX_COUNTS
from icthmc_dsl.model.dates.lookalikes import why_ambiguous
from icthmc_dsl.model.outputs.readings import Among, Recoding
from icthmc_dsl.model.queries.decisions import schedule_of_lines
from icthmc_dsl.model.segments.segments import tidy_sum
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.records import dataclass
from icthmc_dsl.simulation.description import described
from icthmc_dsl.simulation.design import Times, Values, draw_covariates, visit_times
from icthmc_dsl.simulation.member import central_member, used_actions
from icthmc_dsl.simulation.paths import Paths, draw_paths, exact_moves
from icthmc_dsl.simulation.readings import draw_readings, state_names


@dataclass(frozen=True, eq=False)
class Simulation:
    columns: dict[str, NDArray]  # by the table's headers; floats, or objects with None for an empty cell
    description: str  # of the chain that was used


def simulate(
    model: Specification,
    subjects: int,
    times: Times,
    seed: int,
    covariates: Mapping[str, Values],
    hidden: bool,
) -> Simulation:
    """Raises ValueError for wrong arguments, and ModelError for covariates that give impossible rates."""
    for name, value, least in (("number of subjects", subjects, 1), ("seed", seed, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise ValueError(f"the {name} must be a whole number of at least {least}, not {value!r}")
    random = np.random.default_rng(seed)
    visits = visit_times(times, subjects)
    start = visits[0] if model.start is None else model.start
    if visits[0] < start:
        raise ValueError(f"the time {visits[0]:g} is before the model's start, {start:g}; begin later")
    values = draw_covariates(model.covariates, covariates, subjects, random)
    member, outputs = central_member(model, values, np.full(subjects, start), visits)
    taken = _schedule(model, start, visits)
    paths = draw_paths(member, _final_states(model, taken), np.union1d(start, visits), taken, random)
    subject, time, state, is_entry = _rows(paths, visits)
    values = {
        name: tidy_sum(column[subject], time - visits[0]) if model.covariates[name].grows else column[subject]
        for name, column in values.items()
    }
    ids = np.arange(1, subjects + 1).astype(str).astype(object)
    written = {name: _labels(model.covariates[name], column) for name, column in values.items()}
    ours = {
        "subject": ids[subject],
        "time": _as_times(model, time),
        **written,
        **draw_readings(
            model.with_outputs(outputs), state, is_entry, np.diff(subject, prepend=-1) > 0, values, random
        ),
    }
    if model.has_entry_column:
        ours["entry"] = 1.0 * is_entry
    if model.chain.actions and ("action" in model.columns or "action" in model.recodings):
        ours["action"] = np.full(len(time), None)  # a run takes the `do` lines itself
    columns = _as_in_file(model, ours)
    if hidden:
        columns[_spare_header(columns)] = state_names(model, state)
    return Simulation(columns, described(model, member, taken, seed))


def _schedule(model: Specification, start: float, visits: Floats) -> Schedule:
    """That of the `do` lines, which is the same for every subject."""
    cohort = replace(Cohort.without_rows(np.array([start])), offsets=np.array([0, len(visits)]), times=visits)
    cohort = replace(cohort, calendar=model.dating.calendar())
    taken = schedule_of_lines(model.decisions, cohort, model.start is None)
    exact = model.chain.exact
    for name, action in used_actions(model, taken).items() if not model.has_entry_column else ():
        stays = np.bincount(action.source[action.source == action.target], minlength=action.size) > 0
        if exact_moves(action, exact)[0] or (exact & stays & moved_states(action)).any():
            raise ValueError(
                f"after `{name}`, a row in an `exact` state may or may not be an entry;"
                " add `columns entry: entry`, so that the table can say which"
            )
    return taken


def _final_states(model: Specification, taken: Schedule) -> Bools:
    """Follow-up ends where nothing more can happen, or where later rows would need an `entry` column."""
    rates, exact = model.chain.rates, model.chain.exact
    is_move = (rates.upper > 0) & (rates.source != rates.target)
    goes_on = is_move & (exact[rates.target] | model.has_entry_column)
    is_unmarked_exit = is_move & ~goes_on
    can_go_on, can_stray = (
        np.bincount(rates.source, each, len(exact)) > 0 for each in (goes_on, is_unmarked_exit)
    )
    for action in used_actions(model, taken).values():
        can_go_on |= moved_states(action)
    return exact & (can_stray | ~can_go_on)


def _as_times(model: Specification, time: Floats) -> Floats:
    """As the model reads them. What it would refuse in a table is refused here."""
    dating = model.dating
    if dating.unix and dating.unit:
        zero = dating.start.ticks - (dating.start.offset or 0) if dating.start else 0
        return (zero + time * UNITS[dating.unit]) / (10**6 / UNIX_COUNTS[dating.unix])
    if refusal := why_ambiguous(time, dating, model.start, model.has_start_line, Place(Span("<times>"))):
        raise ModelError(refusal)
    return time


def _rows(paths: Paths, visits: Floats) -> tuple[Ints, Floats, Ints, Bools]:
    """The subject, time and state of each visit and each exact entry, and which are entries."""
    who, when, entered = map(np.concatenate, zip(*paths.entries, strict=True))
    end = np.full(len(paths.states), np.inf)
    end[who[paths.final[entered]]] = when[paths.final[entered]]
    is_visit = visits < end[:, None]
    is_visit[who[when == visits[0]], 0] = False  # a start in an exact state has that row already
    subject, visit = np.nonzero(is_visit)
    state = np.append(paths.states[:, -len(visits) :][subject, visit], entered)
    is_entry = np.arange(len(state)) >= len(subject)
    subject, time = np.append(subject, who), np.append(visits[visit], when)
    order = np.lexsort((time, subject))
    return subject[order], time[order], state[order], is_entry[order]


def _labels(covariate: Covariate, values: Floats) -> NDArray:
    return (
        values if covariate.is_number else np.array(covariate.labels, dtype=object)[values.astype(np.int64)]
    )


def _as_in_file(model: Specification, ours: Mapping[str, NDArray]) -> dict[str, NDArray]:
    columns: dict[str, NDArray] = {}
    for name, column in ours.items():
        header = model.columns[name].name if name in model.columns else name
        if header in columns:
            raise ValueError(f"two columns would be called `{header}`; give `{name}` its own with `columns`")
        columns[header] = _coded(name, column, model.recodings[name]) if name in model.recodings else column
    return columns


def _coded(name: str, column: NDArray, recoding: Recoding) -> NDArray:
    """Undoes `recode`: a value that has a code of its own is written as that code."""
    single = ((r, code) for code, r in recoding.items() if isinstance(r, Among) and len(r.values) == 1)
    codes = {next(iter(reading.values)): code for reading, code in reversed(list(single))}
    cells = column.tolist()
    for value in set(cells).intersection(recoding).difference(codes):
        raise ValueError(f"`recode {name}` gives the value {value} another meaning; add a code for it")
    return np.array([codes.get(cell, cell) for cell in cells], dtype=object)


def _spare_header(columns: Mapping[str, NDArray]) -> str:
    header = "true_state"
    while header in map(str.casefold, columns):
        header += "_"
    return header
