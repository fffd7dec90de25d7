"""The rows as the engine gets them: projected, and split into blocks that each have a minimiser."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue.wording import MOST_LISTED, count
from icthmc_dsl.model.arrays import Bools
from icthmc_dsl.model.chain.actions import moved_states
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.rows import Block, Rows
from icthmc_dsl.model.parameters.joint.links import Links
from icthmc_dsl.model.timeline.clock import growing_covariates, with_clock
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.initial import InitialSets
from icthmc_dsl.report.plan_text import polytopes
from icthmc_dsl.report.plan_text.phrases import first_few, indented, left_out, within

MOST_ROWS = 12  # beyond this, one row stands for all of its shape


def rates(chain: Chain, cohort: Cohort) -> list[str]:
    if not chain.rate_covariates:
        return _rates(chain.rates, chain)
    cohort = with_clock(cohort, chain)
    first = {name: cohort.covariates[name][:1] for name in chain.rate_covariates}
    declared = cohort.declared
    values = ", ".join(f"{declared[n].name} = {declared[n].text(column[0])}" for n, column in first.items())
    growing = growing_covariates(chain, cohort)
    heading = f"shown at {values}"
    if len(growing) < len(chain.rate_covariates):
        heading += "; other values of the covariates have rates of their own"
    try:
        shown = [heading, *_rates(chain.regimes(first)[0][0], chain)]
    except ModelError:  # rates need make sense only at the times that a query needs
        shown = []
    return _following(chain, growing) + shown


def _following(chain: Chain, growing: Sequence[str]) -> list[str]:
    if not (growing and chain.joint):
        return []
    edges = np.flatnonzero(Links(chain.joint).reach(growing)[1][chain.joint.edges])
    names = (f"follows time: rate({chain.edge_name(e)})" for e in map(int, edges))
    return first_few(names, len(edges), "rate")


def initial(chain: Chain, cohort: Cohort) -> list[str]:
    if (row := InitialSets.of(chain, cohort.only(0)).row(0)) is None:
        return ["any distribution"]
    heading = ["shown for the first subject; each has its own"] * chain.starts_by_subject
    return heading + _row(row, 0, row.blocks, lambda edge: f"initial({chain.states[row.target[edge]]})")


def actions(chain: Chain) -> list[str]:
    lines = []
    for title, action in list(chain.actions.items())[:MOST_ROWS]:
        lines += [title, *indented(_action(action, chain.states))]
    return lines + left_out(len(chain.actions) - MOST_ROWS, "action")


def _action(action: Rows, states: Sequence[str]) -> list[str]:
    def name(edge: int) -> str:
        return f"chance({states[action.source[edge]]} -> {states[action.target[edge]]})"

    moved = np.flatnonzero(moved_states(action)).tolist()
    lines = []
    for row in moved[:MOST_ROWS]:
        blocks = [block for block in action.blocks if action.source[block.edges[0]] == row]
        lines += _row(action, row, blocks, name)
    lines += left_out(len(moved) - MOST_ROWS, "other row")
    return lines + ["other states stay"] * (len(moved) < action.size)


def _rates(rows: Rows, chain: Chain) -> list[str]:
    def name(edge: int) -> str:
        return f"rate({chain.edge_name(edge)})"

    blocks: dict[int, list[Block]] = defaultdict(list)
    for block in rows.blocks:
        blocks[int(rows.source[block.edges[0]])].append(block)
    groups = _groups(rows, blocks)
    lines = []
    for first, *others in groups[:MOST_ROWS]:
        alike = f" (and {count(len(others), 'row')} of this shape, not shown)" if others else ""
        lines += [f"{chain.states[first]}{alike}", *indented(_row(rows, first, blocks[first], name))]
    return lines + left_out(sum(map(len, groups[MOST_ROWS:])), "other row")


def _groups(rows: Rows, blocks: dict[int, list[Block]]) -> list[list[int]]:
    """Rows have the same shape if their blocks have the same sizes and minimisers."""
    if rows.size <= MOST_ROWS:
        return [[row] for row in range(rows.size)]
    uncertain = np.bincount(rows.source[rows.lower < rows.upper], minlength=rows.size)
    groups = defaultdict(list)
    for row, sizes in enumerate(zip(np.diff(rows.start).tolist(), uncertain.tolist(), strict=True)):
        shapes = [(len(block.edges), block.polytope.minimiser) for block in blocks.get(row, ())]
        groups[sizes, *shapes].append(row)
    return list(groups.values())


def _row(rows: Rows, row: int, blocks: Sequence[Block], name: Callable[[int], str]) -> list[str]:
    def alone(kind: str, chosen: Bools) -> list[str]:
        texts = (f"{kind}: {within(name(e), rows.lower[e], rows.upper[e])}" for e in edges[chosen])
        return first_few(texts, int(chosen.sum()), f"{kind} value")

    in_blocks = [edge for block in blocks for edge in block.edges]
    edges = np.setdiff1d(np.arange(rows.start[row], rows.start[row + 1]), np.array(in_blocks, dtype=int))
    is_fixed = rows.lower[edges] == rows.upper[edges]
    lines = alone("fixed", is_fixed) + alone("interval", ~is_fixed)
    for block in blocks[:MOST_LISTED]:
        lines.append(f"{block.polytope.minimiser}:")
        lines += indented(polytopes.describe(block.polytope, [name(edge) for edge in block.edges]))
    return lines + left_out(len(blocks) - MOST_LISTED, "block") or ["absorbing"]
