"""What each panel shows. Nothing here draws."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import PATH, QUANTILE, WAIT, Reach
from icthmc_dsl.model.queries.times import latest_used
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.report.columns import Columns
from icthmc_dsl.report.table import plain

MOST_FACETS = 12
MOST_NAMED = 30  # intervals in a panel that each get a label
_MOST_SUBJECTS = 4  # with panels of their own
MOST_ARMS = 6  # in one panel: more bands would hide each other
_MOST_OVERLAID = 5000  # places along an arm, which is drawn without pooling
_FEWEST_SHARED = 2  # one shared time is only the common start


class Kind(IntEnum):
    """How a row's time relates to the observations that it uses."""

    FILTERED = 0
    SMOOTHED = 1
    FORECAST = 2
    WITHOUT_DATA = 3
    BOUNDS = 4


@dataclass(frozen=True, eq=False)
class Panel:
    title: str
    quantity: str
    cases: Cases
    columns: Columns  # of the whole query, like the cases
    kinds: Ints
    rows: Ints  # those that are shown
    variable: str | None  # the loop variable along the horizontal axis; None for separate intervals
    names: Sequence[str] = ()  # of separate intervals, if they are few
    facet: str = ""  # what sets it apart from the query's other panels, except those of other arms
    arm: str = ""  # and from those

    def __getitem__(self, column: str) -> NDArray:
        return self.columns[column][self.rows]

    @property
    def kind(self) -> Ints:
        return self.kinds[self.rows]

    @cached_property
    def subjects(self) -> Ints:
        return np.unique(self.cases.subject[self.rows])

    @property
    def bounds(self) -> Floats:
        return np.array([self["lower"], self["upper"]])

    @property
    def is_probability(self) -> bool:
        return self.quantity == "probability"

    @property
    def is_duration(self) -> bool:
        return self.cases.kind in (WAIT, QUANTILE)

    @property
    def is_path(self) -> bool:
        return self.cases.kind is PATH

    @property
    def attained(self) -> Floats:
        """Both ends for each row; NaN unless rates are constant."""
        return np.array([self._if_any("attained_lower"), self._if_any("attained_upper")])

    @property
    def confidence(self) -> Floats:
        """Both limits for each row; NaN unless the model was fitted."""
        return np.array([self._if_any("ci_lower"), self._if_any("ci_upper")])

    @property
    def estimate(self) -> Floats:
        return self._if_any("estimate")

    def _if_any(self, column: str) -> Floats:
        return self[column] if column in self.columns else np.full(len(self.rows), np.nan)

    @property
    def states(self) -> Sequence[str]:
        return self.cases.contestants

    @property
    def thresholds(self) -> Floats:
        threshold = self.cases.threshold
        return threshold.values[self.rows] if threshold else np.full(len(self.rows), np.nan)

    @property
    def x(self) -> Floats:
        return self.cases.labels[self.variable or ""][self.rows].astype(np.float64)

    @property
    def axis_is_time(self) -> bool:
        return bool((_times_and_until(self.cases)[self.rows] == self.x[:, None]).all(axis=0).any())

    @property
    def axis_is_duration(self) -> bool:
        """Whether some time moves in step with it, as in `last + h`."""
        times = np.column_stack([self.cases.times, _action_times(self.cases)])[self.rows]
        offsets = times[:, np.isfinite(times).all(axis=0)] - self.x[:, None]
        within = np.diff(self.cases.subject[self.rows]) == 0
        return bool(np.isclose(offsets[1:], offsets[:-1])[within].all(axis=0).any())

    @property
    def lead(self) -> float:
        """How far beyond the axis's time the rows look, if that is the same for all."""
        if self.cases.kind.reach is not Reach.INSTANT:
            return 0.0
        leads = self.cases.times[self.rows, 0] - self.x
        return float(leads[0]) if np.isfinite(leads).all() and np.allclose(leads, leads[0]) else 0.0


def panels_of(cases: Cases, columns: Columns, cohort: Cohort, rows: Ints) -> Iterator[Panel]:
    """A query's panels: one for each value of the loop variables that are not along the axis."""
    if len(cohort.subjects) == 1:  # its name would tell nothing apart
        columns = {name: column for name, column in columns.items() if name != "subject"}
    common = _quantity(cases), cases, columns, kinds_of(cases, cohort)
    subjects = np.unique(cases.subject[rows])
    variable = _axis_variable(cases, rows, len(subjects))
    if variable is None and len(rows) <= MOST_NAMED:
        names = [caption(columns, ["subject", *cases.labels], row) for row in rows]
        yield Panel(cases.name, *common, rows, None, names)
        return
    keys = [name for name in cases.labels if name != variable and (variable or len(subjects) > 1)]
    if variable and len(subjects) <= _MOST_SUBJECTS and not cases.is_of_cohort:
        keys = ["subject", *keys]

    def split(keys: Sequence[str], rows: Ints) -> list[Ints]:
        return _groups([cases.subject if key == "subject" else cases.labels[key] for key in keys], rows)

    arm_keys = [key for key in keys if key in cases.arms.variables and variable]
    if len(split(arm_keys, rows)) > MOST_ARMS:
        arm_keys = []
    keys = [key for key in keys if key not in arm_keys]
    groups = split(keys, rows)
    for place, group in enumerate(groups[:MOST_FACETS], start=1):
        facet = caption(columns, keys, group[0])
        facet += f" (panel {place} of {len(groups):,})" * (len(groups) > MOST_FACETS)
        is_named = variable is None and len(group) <= MOST_NAMED
        names = [caption(columns, ["subject"], row) for row in group] if is_named else []
        for own in split(arm_keys, group):
            arm = caption(columns, arm_keys, own[0])
            yield Panel(_title(cases.name, facet, arm), *common, own, variable, names, facet, arm)


def _quantity(cases: Cases) -> str:
    """A quantile says which it is, if all rows agree."""
    if cases.probability is None or len(np.unique(cases.probability)) != 1:
        return cases.kind.quantity
    chance = cases.probability[0]
    return "median wait" if chance == 0.5 else f"{chance:.6g} quantile of the wait"


def overlaid(panels: Sequence[Panel]) -> list[list[Panel]]:
    """The panels that share axes: the arms of one query, and of queries that differ in `with` or `do`."""
    alike: dict[Hashable, list[Panel]] = {}
    for place, panel in enumerate(panels):
        key = panel.cases.arms.common, panel.variable, panel.facet
        alike.setdefault(key if _may_share_axes(panel) else place, []).append(panel)
    found: list[list[Panel]] = []
    for arms in alike.values():
        if not (len(arms) <= MOST_ARMS if arms[0].variable else sum(len(a.rows) for a in arms) <= MOST_NAMED):
            by_query = groupby(arms, lambda arm: arm.cases.name)
            found += [_named(list(own)) for _, own in by_query]
        else:
            found.append(_named(arms))
    return found


def _may_share_axes(panel: Panel) -> bool:
    if panel.states or panel.cases.arms.common is None:
        return False
    if not panel.variable:
        return bool(panel.names)
    if len(panel.subjects) > 1 and not len(at_shared_places(panel, panel.x)):
        return False
    return len(panel.rows) <= _MOST_OVERLAID * len(panel.subjects)


def _named(arms: list[Panel]) -> list[Panel]:
    """With one title, and a name for each that tells it from the others."""
    if len(arms) == 1:
        return arms
    queries = list(dict.fromkeys(arm.cases.name for arm in arms))
    title = _title(", ".join(queries), arms[0].facet)
    if len(queries) == 1:
        return [replace(arm, title=title) for arm in arms]
    return [
        replace(
            arm,
            title=title,
            arm=_title(arm.cases.name, arm.arm or arm.cases.arms.changes),
            names=[_title(arm.cases.name, name) for name in arm.names],
        )
        for arm in arms
    ]


def _title(name: str, *captions: str) -> str:
    return ": ".join(filter(None, [name, ", ".join(filter(None, captions))]))


def at_shared_places(panel: Panel, x: Floats) -> Ints:
    """The rows at the places where every subject has bounds, one for each.

    Means of different subjects cannot be compared: the share that is dead would seem to fall.
    """
    known = np.flatnonzero(~np.isnan(panel["lower"]))
    subjects, subject = np.unique(panel.cases.subject[panel.rows[known]], return_inverse=True)
    place = np.unique(x[known], return_inverse=True)[1]
    once = np.unique(place * len(subjects) + subject, return_index=True)[1]
    is_shared = np.bincount(place[once]) == len(subjects)
    if is_shared.sum() < _FEWEST_SHARED:
        return known[:0]
    return known[once[is_shared[place[once]]]]


def kinds_of(cases: Cases, cohort: Cohort) -> Ints:
    if not cases.times.shape[1]:
        return np.full(len(cases.subject), Kind.BOUNDS)
    latest = latest_used(cases.until, cases.subject, cohort)
    known = np.where(np.isfinite(cases.until), cases.until, latest)
    has_none = (cases.until == -np.inf) | (np.diff(cohort.offsets) == 0)[cases.subject]
    looks_ahead = cases.horizon > known
    tests = [has_none, cases.times.min(axis=1) < latest, looks_ahead]
    return np.select(tests, [Kind.WITHOUT_DATA, Kind.SMOOTHED, Kind.FORECAST], Kind.FILTERED)


def _times_and_until(cases: Cases) -> Floats:
    return np.column_stack([cases.times, cases.until])


def _action_times(cases: Cases) -> Floats:
    return cases.actions.times.reshape(len(cases.subject), -1) if cases.actions else cases.times[:, :0]


def _axis_variable(cases: Cases, rows: Ints, subjects: int) -> str | None:
    """The numeric loop variable that moves the times most; else, in a long list, the last."""
    times = _times_and_until(cases)[rows]
    decided = _action_times(cases)[rows]
    best = None
    most = 0
    for name, column in cases.labels.items():
        values = column[rows]
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all() or values.min() == values.max():
            continue
        same_subject = np.diff(cases.subject[rows]) == 0
        steps = same_subject & (np.diff(values) != 0)
        moves = ((times[1:] != times[:-1]).any(axis=1) | np.diff(decided, axis=0).any(axis=1))[steps]
        score = 2 * bool(len(moves) and moves.all()) + (steps.sum() > MOST_NAMED * subjects)
        score += 4 * bool(len(moves) and (times == values[:, None]).all(axis=0).any())
        if score and score >= most:
            best, most = name, score
    return best


def _groups(keys: Sequence[NDArray], rows: Ints) -> list[Ints]:
    """In order of first appearance."""
    codes = np.zeros(len(rows), dtype=np.int64)
    for key in keys:
        places = np.unique(key[rows], return_inverse=True)[1]
        _, firsts, codes = np.unique(codes * len(rows) + places, return_index=True, return_inverse=True)
        codes = firsts[codes]
    order = np.argsort(codes, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(codes[order])) + 1)


def caption(columns: Columns, keys: Sequence[str], row: int) -> str:
    cells = ((key, columns[key][row]) for key in keys if key in columns)
    return ", ".join(_phrase(key, cell) for key, cell in cells if cell != "")


def _phrase(key: str, cell: object) -> str:
    text = plain(cell if isinstance(cell, float) else str(cell).removesuffix(" 00:00:00"))
    return f"subject {text}" if key == "subject" else text if isinstance(cell, str) else f"{key} = {text}"
