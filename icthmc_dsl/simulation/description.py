"""The member that a simulation drew from, in words."""

import sys

import numpy as np

from icthmc_dsl.model.chain.actions import centre
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.schedule import Schedule
from icthmc_dsl.simulation.member import used_actions

_MOST_LISTED = 20  # rates in the description, so that it fits a screen


def described(model: Specification, member: Problem, taken: Schedule, seed: int) -> str:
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
        for name, action in used_actions(model, taken).items()
        for source, target, chance in zip(action.source, action.target, centre(action).lower, strict=True)
        if source != target
    ]
    for listed, count in ((rates, len(low)), (initial, len(possible)), (moves[:_MOST_LISTED], len(moves))):
        lines += [f"  {line}" for line in listed]
        lines += [f"  ... and {count - len(listed):,} more"] * (count > len(listed))
    if model.observations:
        lines.append("note: the draws ignore the `observe` lines, which a run would add to every subject")
    return "\n".join(lines)


def _spread(least: float, most: float, cause: str = "covariates") -> str:
    return f"{least:.6g}" + f" to {most:.6g}, by {cause}" * bool(least < most)
