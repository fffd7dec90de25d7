"""A simulated cohort, as the table that the model reads."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.actions import centre, moved_states
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.dates.calendar import UNITS, UNIX_COUNTS
from icthmc_dsl.model.dates.lookalikes import why_ambiguous
from icthmc_dsl.model.outputs import BadRow, Output
from icthmc_dsl.model.outputs.readings import Among, Column, Recoding
from icthmc_dsl.model.parameters.pinning import Pins
from icthmc_dsl.model.queries.decisions import schedule_of_lines
from icthmc_dsl.model.segments.segments import tidy_sum
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.problem import Problem, pose
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.simulation.design import Times, Values, draw_covariates, visit_times
from icthmc_dsl.simulation.paths import Paths, draw_paths, exact_moves

_MOST_LISTED = 20  # rates in the description, so that it fits a screen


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
        **_readings(
            model.with_outputs(outputs), state, is_entry, np.diff(subject, prepend=-1) > 0, values, random
        ),
    }
    if model.has_entry_column:
        ours["entry"] = 1.0 * is_entry
    if model.chain.actions and ("action" in model.columns or "action" in model.recodings):
        ours["action"] = np.full(len(time), None)  # a run takes the `do` lines itself
    columns = _as_in_file(model, ours)
    if hidden:
        columns[_spare_header(columns)] = _names(model, state)
    return Simulation(columns, _description(model, member, taken, seed))


def central_member(
    model: Specification, covariates: Mapping[str, Floats], starts: Floats, visits: Floats
) -> tuple[Problem, dict[Output, Output]]:
    """The point estimates, and central values for the rest. Covariates are those at the first visit."""
    chain = model.chain
    cohort = _followed(model, covariates, starts, visits)
    if chain.is_initial_observed:  # a study enrols nobody to whom nothing can happen
        leaving = chain.rates.source[chain.rates.source != chain.rates.target]
        can_leave = np.bincount(leaving, minlength=len(chain.states)) > 0
        cohort = replace(cohort, observed_starts=np.tile(can_leave | ~can_leave.any(), (len(starts), 1)))
    problem, _ = pose(chain, cohort, [])
    pins = Pins(chain, problem.rates, problem.covariates, problem.own_starts, problem.segments)
    member = replace(pins.box().restrict(problem), actions=tuple(map(centre, problem.actions)))
    rates = member.rates
    edges = np.flatnonzero(rates.upper.any(axis=0) & (rates.source != rates.target))
    # As written, so that a seed's paths do not depend on how rows split into blocks.
    edges = edges[np.lexsort((pins.unknowns[edges], rates.source[edges]))]
    start = rates.source[edges].searchsorted(np.arange(rates.size + 1))
    curves = rates.curves and rates.curves.on_edges(edges)
    ends = rates.lower[:, edges], rates.upper[:, edges]
    return member.with_rates(Regimes(start, rates.target[edges], *ends, rates.blocks, curves)), pins.members(
        model.outputs
    )


def _followed(
    model: Specification, covariates: Mapping[str, Floats], starts: Floats, visits: Floats
) -> Cohort:
    """Rows that read nothing, at the first and the last visit, get the rates posed up to there."""
    count = len(starts)
    times = np.unique(visits[[0, -1]])
    columns = {}
    for name, column in covariates.items():
        at_rows = column[:, None] + (times - times[0]) * model.covariates[name].grows
        columns[name] = np.append(at_rows, column)
    never = np.zeros(count * len(times), dtype=bool)
    return Cohort(
        subjects=tuple(map(str, range(1, count + 1))),
        offsets=len(times) * np.arange(count + 1),
        starts=starts,
        times=np.tile(times, count),
        log_likelihood=np.zeros((len(never), 0)),
        is_reading=never,
        is_entry=never,
        covariates=columns,
        declared=model.covariates,
        first_table_times=np.full(count, visits[0]),
    )


def _schedule(model: Specification, start: float, visits: Floats) -> Schedule:
    """That of the `do` lines, which is the same for every subject."""
    cohort = replace(Cohort.without_rows(np.array([start])), offsets=np.array([0, len(visits)]), times=visits)
    cohort = replace(cohort, calendar=model.dating.calendar())
    taken = schedule_of_lines(model.decisions, cohort, model.start is None)
    exact = model.chain.exact
    for name, action in _used(model, taken).items() if not model.has_entry_column else ():
        stays = np.bincount(action.source[action.source == action.target], minlength=action.size) > 0
        if exact_moves(action, exact)[0] or (exact & stays & moved_states(action)).any():
            raise ValueError(
                f"after `{name}`, a row in an `exact` state may or may not be an entry;"
                " add `columns entry: entry`, so that the table can say which"
            )
    return taken


def _used(model: Specification, taken: Schedule) -> dict[str, Rows]:
    return dict(pair for place, pair in enumerate(model.chain.actions.items()) if place in taken.action)


def _final_states(model: Specification, taken: Schedule) -> Bools:
    """Follow-up ends where nothing more can happen, or where later rows would need an `entry` column."""
    rates, exact = model.chain.rates, model.chain.exact
    is_move = (rates.upper > 0) & (rates.source != rates.target)
    goes_on = is_move & (exact[rates.target] | model.has_entry_column)
    is_unmarked_exit = is_move & ~goes_on
    can_go_on, can_stray = (
        np.bincount(rates.source, each, len(exact)) > 0 for each in (goes_on, is_unmarked_exit)
    )
    for action in _used(model, taken).values():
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


def _readings(
    model: Specification,
    state: Ints,
    is_entry: Bools,
    is_first: Bools,
    covariates: Mapping[str, Floats],
    random: Generator,
) -> dict[str, NDArray]:
    """The state is read too if nothing else is, at entries that the outputs leave open, and to start."""
    is_start = is_first & model.chain.is_initial_observed
    readings: dict[str, NDArray] = {}
    try:
        for output in model.outputs:
            readings |= zip(output.components, output.sample(random, state, covariates).T, strict=True)
        is_needed = is_entry.any() and not _show_entry(model, readings, covariates, is_entry)
    except BadRow as bad:
        raise ValueError(f"the covariates do not suit an output: {bad.cause}") from None
    if is_needed or is_start.any() or not readings or "state" in model.columns:
        readings["state"] = np.where(
            is_entry | is_start | (not readings), _names(model, state), np.array(None)
        )
    return readings


def _show_entry(
    model: Specification, readings: Mapping[str, NDArray], covariates: Mapping[str, Floats], rows: Bools
) -> bool:
    values = {name: column[rows] for name, column in covariates.items()}
    is_possible = np.ones((rows.sum(), len(model.chain.states)), dtype=bool)
    for output in model.outputs:
        columns = [_column(readings[name][rows].tolist()) for name in output.components]
        is_possible &= output.log_likelihood(columns, values) != -np.inf
    return bool((is_possible.sum(axis=1) == 1).all())


def _column(cells: Sequence[float | str]) -> Column:
    labels = {label: k for k, label in enumerate({cell for cell in cells if isinstance(cell, str)})}
    numbers = np.array([np.nan if cell in labels else cell for cell in cells], dtype=np.float64)
    codes = np.array([labels[cell] if isinstance(cell, str) else -1 for cell in cells])
    return Column(numbers, codes, tuple(Among(frozenset([label])) for label in labels))


def _names(model: Specification, state: Ints) -> NDArray:
    seen, places = np.unique(state, return_inverse=True)
    return np.array([model.chain.states[k] for k in seen.tolist()], dtype=object)[places]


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


def _spread(least: float, most: float, cause: str = "covariates") -> str:
    return f"{least:.6g}" + f" to {most:.6g}, by {cause}" * bool(least < most)


def _description(model: Specification, member: Problem, taken: Schedule, seed: int) -> str:
    assert member.initial is not None
    states, edges = member.states, member.rates
    _, firsts, pair = np.unique(
        edges.source * edges.size + edges.target, return_index=True, return_inverse=True
    )
    sums = np.zeros((2, len(edges), len(pair)))  # parallel edges add up in the first of them
    np.add.at(sums.T, firsts[pair], np.array([edges.lower, edges.upper]).T)
    firsts.sort()
    low, high = sums[0].min(axis=0)[firsts], sums[1].max(axis=0)[firsts]
    low = low * (low > sys.float_info.min)  # which stands for a curve that touches 0
    cause = "covariates" if member.segments is None else "time" + " and covariates" * bool(model.covariates)
    rates = [
        f"rate {states[source]} -> {states[target]} = {_spread(a, b, cause)}"
        for source, target, a, b in zip(
            edges.source[firsts[:_MOST_LISTED]], edges.target[firsts], low, high, strict=False
        )
    ]
    possible, chances = member.initial.target, member.initial.lower[:, :_MOST_LISTED]
    initial = [
        f"initial {states[k]} = {_spread(a, b)}"
        for k, a, b in zip(possible, chances.min(axis=0), chances.max(axis=0), strict=False)
    ]
    lines = [f"Drawn with seed {seed} from this member of the model:"]
    moves = [
        f"action {name}: {states[source]} -> {states[target]} with chance {chance:.6g}"
        for name, action in _used(model, taken).items()
        for source, target, chance in zip(action.source, action.target, centre(action).lower, strict=True)
        if source != target
    ]
    for listed, count in ((rates, len(low)), (initial, len(possible)), (moves[:_MOST_LISTED], len(moves))):
        lines += [f"  {line}" for line in listed]
        lines += [f"  ... and {count - len(listed):,} more"] * (count > len(listed))
    if model.observations:
        lines.append("note: the draws ignore the `observe` lines, which a run would add to every subject")
    return "\n".join(lines)
