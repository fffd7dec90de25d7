"""The things that could be measured, each as the model that is left once it is pinned."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.actions import centre, is_imprecise
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.parameters.pinning import Pins
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.problem import Problem

MOST_PINS, MOST_PINS_IF_LARGE = 40, 8  # of rates, and again of parameters: each costs a run
LARGE = 1000  # transitions, beyond which a run is slow enough to notice


class Source(NamedTuple):
    name: str
    value: str  # where it is pinned
    problem: Problem


def chain_sources(pins: Pins, problem: Problem, uses_initial: bool) -> Iterator[Source]:
    most = MOST_PINS if len(pins.regimes.target) <= LARGE else MOST_PINS_IF_LARGE
    for edges in _groups(pins, most):
        is_pinned = np.zeros(len(pins.regimes.target), dtype=bool)
        is_pinned[edges] = True
        yield Source(
            _name(pins, edges), _values(pins, edges), pins.box(is_pinned, initial=False).restrict(problem)
        )
    initial = problem.initial
    if uses_initial and len(pins.initial) > 1 and (initial is None or (initial.lower < initial.upper).any()):
        is_brief = len(pins.initial) <= 5 and not (pins.starts and len(problem.timeline.starts) > 1)
        value = ", ".join(f"{p:.4g}" for p in pins.initial) if is_brief else "its centre"
        yield Source("the initial distribution", value, pins.box(edges=False).restrict(problem))


def action_sources(chain: Chain, problem: Problem, parts: Sequence[Cases]) -> Iterator[Source]:
    """The imprecise actions that the subjects or their cases take. Each has all that `with` makes of it."""
    names = action_names(chain, parts)
    taken = np.concatenate(
        [problem.timeline.action, *(each.actions.action for each in parts if each.actions)]
    )
    for number in np.unique(taken[taken >= 0]).tolist():
        is_pinned = [name == names[number] for name in names]
        if any(map(is_imprecise, compress(problem.actions, is_pinned))):
            pairs = zip(problem.actions, is_pinned, strict=True)
            actions = [centre(each) if is_own else each for each, is_own in pairs]
            yield Source(f"action {names[number]}", "its centre", replace(problem, actions=actions))


def action_names(chain: Chain, parts: Sequence[Cases]) -> list[str]:
    """For the actions of the problem in which these were posed. One that no case takes has an empty name."""
    stated = list(chain.actions)
    names = stated.copy()
    for replaced in (each.replaced for each in parts if each.hidden):
        if replaced and replaced.action_of is not None:
            name_of = {
                place: stated[k] for case in replaced.action_of.tolist() for k, place in enumerate(case)
            }
            names += [name_of.get(len(stated) + k, "") for k in range(len(replaced.actions))]
    return names


def _groups(pins: Pins, most: int) -> list[Ints]:
    """Edges that vary together stay together. Too many go by statement, and if need be in even runs."""
    regimes = pins.regimes
    label = np.arange(len(regimes.target))
    for block in sorted({block.edges for blocks in regimes.blocks for block in blocks}):
        label[list(block)] = label[block[0]]
    edges = np.flatnonzero(np.isin(label, label[regimes.is_uncertain.any(axis=0)]))
    if pins.chain.space:  # one measures a transition, not its rate in one state
        label = _transitions(pins.chain)[label]
    if len(np.unique(label[edges])) > most:
        by_statement = _statements(pins)[label]
        label = by_statement if 1 < len(np.unique(by_statement[edges])) <= most else label
    labels, group = np.unique(label[edges], return_inverse=True)
    group = group * min(len(labels), most) // max(len(labels), 1)
    return [edges[group == number] for number in np.unique(group)]


def _transitions(chain: Chain) -> Ints:
    """For each edge of a system, the first one whose transition has the same name."""
    name = np.unique(chain.transition_names, return_inverse=True)[1][chain.edge_transition]
    _, first, kind = np.unique(name, return_index=True, return_inverse=True)
    return first[kind]


def _statements(pins: Pins) -> Ints:
    """For each edge, the line that defines it; 0 if only constraints do."""
    joint = pins.joint
    clause = joint.first_item.searchsorted(joint.definition[pins.unknowns], side="right")
    return np.array([0, *(each.span.line for each in joint.clauses)])[clause]


def _name(pins: Pins, edges: Ints) -> str:
    chain = pins.chain
    if chain.space:
        causes = list(
            dict.fromkeys(chain.transition_names[k] for k in np.unique(chain.edge_transition[edges]))
        )
        return f"transition{'s' * (len(causes) > 1)} {', '.join(causes[:3])}" + ", ..." * (len(causes) > 3)
    ends = edges if len(edges) <= 3 else edges[:1]
    names = [chain.edge_name(edge) for edge in ends]
    if len(edges) <= 3:
        return ("rate " if len(edges) == 1 else "rates ") + ", ".join(names)
    lines = np.unique(_statements(pins)[edges])
    where = f" of line {lines[0]}" if len(lines) == 1 and lines[0] else ""
    return f"{len(edges):,} rates{where}: {names[0]}, ..."


def _values(pins: Pins, edges: Ints) -> str:
    point = pins.point
    values = np.vstack([point.lower[:, edges], point.upper[:, edges]])
    if len(edges) <= 3 and (values == values[0]).all():
        return ", ".join(f"{value:.4g}" for value in values[0])
    if point.curves and point.curves.count[:, edges].any():
        return "its central curve" if len(edges) == 1 else "their central curves"
    least, most = values.min(), values.max()
    return f"{least:.4g}" if least == most else f"{least:.4g} to {most:.4g}"
