"""From a projection to the rows that the planner takes, once or for each value of the covariates."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from icthmc_dsl.diagnostics import ModelError, has_errors
from icthmc_dsl.diagnostics.catalogue import polytopes
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Block, Rows
from icthmc_dsl.model.parameters.joint.clauses import Joint
from icthmc_dsl.model.parameters.joint.projection import Projection


def rate_rows(projection: Projection) -> tuple[Rows, Ints]:
    """With the unknown behind each edge."""
    joint = projection.joint
    return _rows(projection, joint.is_rate, joint.source, len(joint.states))


def initial_row(projection: Projection) -> Rows | None:
    is_initial = projection.joint.is_initial
    if not is_initial.any():
        return None
    return _rows(projection, is_initial, np.broadcast_to(np.int64(0), len(is_initial)), 1)[0]


def _rows(projection: Projection, chosen: Bools, source: Ints, size: int) -> tuple[Rows, np.ndarray]:
    """Edges that are always 0 go. Those of a block, or of a group that covariates reach, are adjacent."""
    joint = projection.joint
    rank = np.zeros(len(chosen), dtype=np.int32)
    blocks = [block for block in projection.blocks if chosen[block[0][0]]]
    rank[[u for unknowns, _ in blocks for u in unknowns]] = [us[0] + 1 for us, _ in blocks for _ in us]
    if joint.covariates and not has_errors(projection.diagnostics):
        rank = np.where(projection.links.group_varies, projection.links.group + 1, rank)
    order = np.flatnonzero(chosen & (projection.upper > 0)).astype(np.int32)  # the chain keeps it
    if rank.any():
        order = order[np.argsort(rank[order], kind="stable")]
    start = np.concatenate([[0], np.cumsum(np.bincount(source[order], minlength=size))])
    order = order[np.argsort(source[order], kind="stable")]
    place = np.zeros(len(chosen) if blocks else 0, dtype=np.int64)
    if blocks:
        place[order] = np.arange(len(order))
    firsts = place[[unknowns[0] for unknowns, _ in blocks]].tolist()
    placed = [
        Block(tuple(range(k, k + len(us))), shape) for k, (us, shape) in zip(firsts, blocks, strict=True)
    ]
    placed.sort(key=lambda block: block.edges[0])
    lower, upper = projection.lower[order], projection.upper[order]
    return Rows(start, joint.target[order], lower, upper, tuple(placed)), order


def regimes(
    joint: Joint, rates: Rows, covariates: Mapping[str, Floats]
) -> tuple[Regimes, Ints, dict[str, Floats]]:
    """For `Chain.regimes`: the edges of `rates` under each distinct value of the covariates."""
    regime, by_regime = _distinct(joint, covariates)
    if not len(regime):
        return Regimes.of(rates), regime, {}
    projection = _project(without_initial(joint), by_regime)
    return _laid_out(projection, joint, rates, joint.edges), regime, by_regime


def initial_sets(
    rule: Joint, row: Rows, covariates: Mapping[str, Floats]
) -> tuple[Regimes, Ints, dict[str, Floats]]:
    """As `regimes`, for the row of an initial distribution that follows covariates."""
    which, by_set = _distinct(rule, covariates)
    return _laid_out(_project(rule, by_set), rule, row, initial_unknowns(rule, row.target)), which, by_set


def initial_unknowns(joint: Joint, states: Ints) -> Ints:
    by_state = np.zeros(len(joint.states), dtype=np.int64)
    by_state[joint.target[joint.is_initial]] = np.flatnonzero(joint.is_initial)
    return by_state[states]


def _distinct(joint: Joint, covariates: Mapping[str, Floats]) -> tuple[Ints, dict[str, Floats]]:
    """Which of the distinct values of the covariates each entry has, and those values."""
    columns = [np.asarray(covariates[name], dtype=np.float64) for name in joint.covariates]
    regime = np.zeros(len(columns[0]), dtype=np.int64)
    first = regime[:1]
    for column in (column for column in columns if (column != column[:1]).any()):  # many are constants
        values, number = np.unique(column, return_inverse=True)
        _, first, regime = np.unique(regime * len(values) + number, return_index=True, return_inverse=True)
    if len(first) * joint.size > polytopes.MOST_REGIME_RATES:
        span = next(clause.span for clause in joint.clauses if clause.covariates)
        raise ModelError(polytopes.too_many_regimes(span, len(first)))
    return regime, {name: column[first] for name, column in zip(joint.covariates, columns, strict=True)}


def without_initial(joint: Joint) -> Joint:
    """Unless parameters join it to the rates, the initial distribution need not be copied."""
    kept = []
    for clause in joint.clauses:
        is_initial = joint.is_initial[clause.unknowns]
        if not is_initial.any():
            kept.append(clause)
        elif not is_initial.all():
            return joint
    return replace(joint, clauses=tuple(kept))


def _project(joint: Joint, covariates: Mapping[str, Floats]) -> Projection:
    """After a mistake, halves the values until it can say which cause it."""
    try:
        return Projection(joint.at(covariates))
    except ModelError as mistake:
        if (count := len(next(iter(covariates.values())))) == 1:
            values = {name: float(column[0]) for name, column in covariates.items()}
            raise ModelError(*(polytopes.under_covariates(d, values) for d in mistake.diagnostics)) from None
        found = mistake.diagnostics
    for half in (slice(count // 2), slice(count // 2, None)):
        _project(joint, {name: column[half] for name, column in covariates.items()})
    raise ModelError(*found)


def _laid_out(projection: Projection, joint: Joint, rates: Rows, order: Ints) -> Regimes:
    place = dict(zip(order.tolist(), range(len(order)), strict=True)) if projection.blocks else {}
    blocks: list[tuple[Block, ...]] = [()] * projection.joint.copies
    for unknowns, polytope in projection.blocks:
        copy, first = divmod(unknowns[0], joint.size)
        if first in place:
            blocks[copy] += (Block(tuple(range(place[first], place[first] + len(unknowns))), polytope),)
    lower, upper = (
        ends.reshape(-1, joint.size).take(order, 1) for ends in (projection.lower, projection.upper)
    )
    return Regimes(rates.start, rates.target, lower, upper, blocks)
