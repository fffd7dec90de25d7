"""The two halves together: what members attain, and what none can pass."""

from dataclasses import replace
from itertools import compress

import numpy as np

from icthmc_dsl.constant_rates.description import member
from icthmc_dsl.constant_rates.landscape import Landscape
from icthmc_dsl.constant_rates.members import Member
from icthmc_dsl.constant_rates.objective import Accuracy, Objective, tasks_of
from icthmc_dsl.constant_rates.parametrisation import Parametrisation
from icthmc_dsl.constant_rates.proof import ROUND_WORK, Tree
from icthmc_dsl.constant_rates.record import Record
from icthmc_dsl.constant_rates.search import search
from icthmc_dsl.constant_rates.teams import Team, teams_of
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.polynomials import Basis
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.combination import Part
from icthmc_dsl.records import dataclass

PROOF_WORK = 2e10  # for each query, after the first rounds: about 3 seconds
FIRST_ROUNDS = 10  # they settle most tasks, which then need no search
MOST_ROUNDS = 400
MOST_SPLIT = 16  # coordinates, where the engine bounds the boxes; halving each just once makes 65,536
# A polynomial must follow the whole series' likelihood, while the engine forgets old readings. From this many
# on, the engine gets a few boxes for each task first.
LONG_SERIES = 20
_TRIAL_BOXES, _TRIAL_ROUNDS = 150, 12
_SWEEPS = 12  # each open box may be swept this often, if that is more than PROOF_WORK
_MOST_WORK = 6e11  # but not for over about two minutes
_ENGINE_PART = 1 / 4  # of the budget, for the engine's last look at the open boxes
_LEAST_BOXES = 8  # for each coordinate: with fewer, the engine's boxes gain next to nothing
_MOST_JUMPS = 1e11  # past this a box is slow and mostly loose, so splitting gains nothing
_MOST_ENTRIES = 4_000_000  # of the points that are spelt out at once
_ROUNDING = 1 + 2.0**-50  # a gap is a rounded difference, and `error` must not fall short of it


@dataclass(frozen=True, eq=False)
class Attained:
    """The extremes that members reached for each row; NaN if none that was tried was possible."""

    lower: Floats
    upper: Floats
    caveats: list[str]  # where the search was less thorough than usual
    record: Record
    objective: Objective

    def member(self, row: int, is_upper: bool) -> Member | None:
        if np.isnan(self.lower[row]):
            return None
        task = 2 * row + is_upper
        task ^= int(self.record.values[task] == np.inf)
        coordinates = self.record.coordinates(np.array([task]))[0]
        return member(
            self.objective, row, is_upper, coordinates, float((self.upper if is_upper else self.lower)[row])
        )


def narrowed(objective: Objective, wide: Answers, accuracy: Accuracy) -> Answers:
    """The answers under constant rates, from those for rates that may vary."""
    rows = np.flatnonzero(wide.status != Status.IMPOSSIBLE)
    if not len(rows):
        return wide.with_columns(attained_lower=wide.lower, attained_upper=wide.upper)
    record = Record(accuracy, np.column_stack([wide.lower, -wide.upper]).ravel())
    caveats = _close_gaps(objective, record, rows)
    bounds, reached = record.bounds.reshape(-1, 2), record.values.reshape(-1, 2)
    lower, upper = bounds[:, 0] + 0.0, 0.0 - bounds[:, 1]
    inner = np.minimum(reached, -bounds[:, ::-1])
    gaps = np.subtract(inner, bounds, out=np.zeros(bounds.shape), where=inner != bounds).clip(min=0)
    enough = accuracy.enough(np.arange(bounds.size), record.values).reshape(-1, 2)
    is_loose = (gaps > enough).any(axis=1)
    status = np.where(is_loose, Status.LOOSE.value, wide.status)
    ends = _attained_ends(reached).clip(lower[:, None], upper[:, None])
    attained = Attained(ends[:, 0], ends[:, 1], caveats, record, objective)
    found = replace(wide, lower=lower, upper=upper, error=gaps.max(axis=1) * _ROUNDING, status=status)
    return replace(found, search=attained).with_columns(
        attained_lower=attained.lower, attained_upper=attained.upper
    )


def _attained_ends(reached: Floats) -> Floats:
    ends = reached * [1, -1]
    ends[np.isposinf(reached).all(axis=1)] = np.nan
    is_crossed = ends[:, 0] > ends[:, 1]  # as the two ends of one value's enclosure are
    with np.errstate(invalid="ignore"):
        ends[is_crossed] = (ends[is_crossed] / 2).sum(axis=1, keepdims=True)
    return ends


def _close_gaps(objective: Objective, record: Record, rows: Ints) -> list[str]:
    parametrisation = Parametrisation(objective.numbers)
    others = parametrisation.coordinates(np.full((1, parametrisation.size), 0.5))[0]
    teams = [replace(each, rows=np.intersect1d(each.rows, rows)) for each in objective.proving_teams]
    teams = [each for each in teams if len(each.rows)]
    is_long = objective.readings >= LONG_SERIES
    trees = [Tree(objective, record, each, others) for each in teams]
    for tree, team in zip(trees, teams, strict=True):
        if not is_long[team.rows].all():
            tree.grow(FIRST_ROUNDS * (ROUND_WORK * 5 + 2 * tree.open_work), FIRST_ROUNDS)
    is_cut = False
    if len(left := _open_rows(record, rows)):
        is_cut = search(Landscape(objective, parametrisation), record, left)
        for each in teams:
            _measure_floors(objective, record, each)
        if isinstance(objective.node, Part):
            long_rows = _open_rows(record, left[(is_long & objective.is_swept)[left]])
            for tree in _engine_trees(objective, record, long_rows, others):
                tree.grow(
                    min(_TRIAL_BOXES * tree.open_work + _TRIAL_ROUNDS * ROUND_WORK, PROOF_WORK), _TRIAL_ROUNDS
                )
        trees += _engine_trees(objective, record, _open_rows(record, left[~objective.is_swept[left]]), others)
        _grow(trees)
    _sharpen(objective, record, rows[objective.is_swept[rows]])
    pooled = "there are so many uncertain rates that the search moved neighbouring ones together"
    cut = "the search used up its budget, so members may reach further"
    bound = "a constraint follows time: the search kept to constant rates that always meet it, if any do"
    is_pooled = parametrisation.is_pooled and len(left) > 0
    is_cut &= len(_open_rows(record, rows)) > 0
    return list(compress([pooled, cut, bound], (is_pooled, is_cut, not objective.space.is_narrowed.all())))


def _open_rows(record: Record, rows: Ints) -> Ints:
    tasks = tasks_of(rows)
    return rows[~record.is_met(tasks, record.bounds[tasks]).reshape(-1, 2).all(axis=1)]


def _grow(trees: list[Tree]) -> None:
    """The cheapest first, as what one leaves of the budget goes to the rest."""
    works = sorted(((tree.open_work, k) for k, tree in enumerate(trees)), reverse=True)
    works = [(work, k) for work, k in works if work]
    budget = min(max(PROOF_WORK, _SWEEPS * sum(work for work, _ in works)), _MOST_WORK)
    while works:
        share = budget * max(works[-1][0] / sum(work for work, _ in works), 1 / len(works))
        tree = trees[works.pop()[1]]
        budget -= tree.grow(share, MOST_ROUNDS)
        tree.ask_engine(_ENGINE_PART * share)


def _measure_floors(objective: Objective, record: Record, team: Team) -> None:
    """What the team's coordinates leave open at the best point stays open, however small the boxes."""
    tasks = tasks_of(_open_rows(record, team.rows))
    if len(tasks := tasks[np.isfinite(record.values[tasks])]):
        place, origin = objective.starts.of_rows(tasks // 2)
        boxes = team.boxes(record.coordinates(tasks)[:, team.coordinates][place], 0.0)
        basis = Basis.of(len(team.coordinates), 0)
        widths = objective.enclosures.of(tasks[place] // 2, origin, boxes, basis, 1e-13).quotients().remainder
        np.maximum.at(record.floors, tasks[place], 4 * np.where(np.isfinite(widths), widths, 0))


def _engine_trees(objective: Objective, record: Record, rows: Ints, others: Floats) -> list[Tree]:
    """Over the coordinates that move the rates most; none if the boxes are too dear."""
    space = objective.space
    edge, coordinate, factor = space.influence
    reach = np.bincount(coordinate, np.abs(factor) * space.is_narrowed[edge], space.size) * ~space.is_pooled
    chosen = np.argsort(-reach, kind="stable")[: min(MOST_SPLIT, np.count_nonzero(reach))]
    if not len(rows := rows[objective.jumps[rows] <= _MOST_JUMPS]) or not len(chosen):
        return []
    (team,) = teams_of(rows, [frozenset(chosen.tolist())] * len(rows), space.couplings)
    weights = np.sqrt(reach[team.coordinates] / reach.max())
    tree = Tree(objective, record, team, others, weights)
    return [tree] * (_LEAST_BOXES * len(chosen) * tree.open_work <= 2 * PROOF_WORK)


def _sharpen(objective: Objective, record: Record, rows: Ints) -> None:
    """A box's remainder is in the values that it offered, so their members are evaluated on their own."""
    tasks = tasks_of(rows)
    tasks = tasks[np.isfinite(record.values[tasks])]
    size = max(_MOST_ENTRIES // objective.space.size, 1)
    for some in np.split(tasks, range(size, len(tasks), size)) if len(tasks) else ():
        values = objective.values(some, np.arange(len(some)), record.coordinates(some))
        record.values[some] = np.minimum(record.values[some], values)
