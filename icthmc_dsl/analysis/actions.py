"""`action` statements, as rows of chances. Actions have names of their own, so a state may share one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from icthmc_dsl.analysis.formulas import formula, state
from icthmc_dsl.analysis.listings import loop
from icthmc_dsl.analysis.readings.numbers import interval_ends
from icthmc_dsl.analysis.scope import Kind, Namespace, Scope
from icthmc_dsl.analysis.systems.actions import Chance, sets_variables
from icthmc_dsl.analysis.systems.frames import frame_of, variables_in
from icthmc_dsl.analysis.tables import read_table
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import actions as messages
from icthmc_dsl.diagnostics.catalogue import chain, names, numbers, outputs, systems
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.rows import Block, Rows
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.polytope import Constrained
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st

_SLACK = Fraction(1, 10**6)  # chances that miss 1 by no more than this are rescaled, as an output's are
_REMEMBERED = 1024  # sets of chances: the states of a loop mostly share a few
_STAYING = ("same", "self", "stay", "stays", "unchanged")
_FORM = "a state, or chances of states such as `Categorical(a: 0.9, b: 0.1)`"

_Range = tuple[Fraction, Fraction]


class _Edges(NamedTuple):
    source: Ints
    target: Ints
    lower: Floats
    upper: Floats
    polytope: Constrained | None = None  # over all of them

    @classmethod
    def certain(cls, source: Ints, target: Ints) -> "_Edges":
        return cls(source, target, np.ones(len(source)), np.ones(len(source)))


def define_actions(statements: Sequence[st.Action], namespace: Namespace) -> dict[str, Rows]:
    """Those without mistakes. The namespace gets the names of all."""
    found = {}
    for statement in statements:
        name = statement.name
        if (first := namespace.actions.setdefault(name.text, name.span)) is not name.span:
            namespace.diagnostics.append(names.duplicate_name(name.span, name.text, first))
        elif rows := namespace.attempt(action_rows, statement, namespace):
            found[name.text] = rows
    if statements and (rival := namespace.symbols.get("action")) and _is_column("action", namespace):
        namespace.diagnostics.append(names.reserved_name(rival.span, "action", "data"))
    return found


def _is_column(name: str, namespace: Namespace) -> bool:
    return name in namespace.covariates or namespace.symbols[name].kind is Kind.OUTPUT


def action_rows(statement: st.Action, namespace: Namespace) -> Rows:
    if sets_variables(statement, namespace):
        parts = _set_variables(statement, namespace)
    else:
        entries = read_table(statement.name, statement.rows, "outcome", _outcomes, namespace, is_partial=True)
        parts = [part for entry in entries for part in entry]
    is_spared = np.ones(len(namespace.states), dtype=bool)
    blocks = []
    count = 0
    for part in parts:
        is_spared[part.source] = False
        if part.polytope:
            blocks.append(Block(tuple(range(count, count + len(part.source))), part.polytope))
        count += len(part.source)
    spared = np.flatnonzero(is_spared)
    parts.append(_Edges.certain(spared, spared))
    source, target, lower, upper = (np.concatenate([part[field] for part in parts]) for field in range(4))
    return Rows.from_edges(len(is_spared), source, target, lower, upper, blocks)


def _outcomes(node: ex.Node, sources: Ints, frame: Frame, scope: Scope) -> list[_Edges]:
    if isinstance(node, ex.Call) and node.name.text == "Categorical":
        return list(_categorical(node.span, sources, _chances(node, frame, scope), scope.namespace))
    is_set = isinstance(node, ex.Name) and scope.kind_of(node) is Kind.SET
    if isinstance(node, ex.Members) or (is_set and not scope.namespace.space):
        raise ModelError(messages.several_outcomes(node.span))
    if isinstance(node, ex.Name) and node.text in _STAYING and not scope.kind_of(node):
        raise ModelError(messages.staying_by_word(node.span, node.text))
    if not isinstance(node, ex.Name | ex.Indexed | ex.Where):
        raise ModelError(names.wrong_form(node.span, _FORM))
    return [_Edges.certain(sources, frame.evaluate(state(node, scope)))]


def _set_variables(statement: st.Action, namespace: Namespace) -> list[_Edges]:
    if not namespace.variables and namespace.has_all_states:
        raise ModelError(systems.no_variables(statement.span, "when"))
    space = namespace.outcomes
    found: dict[int, dict[int, _Range]] = defaultdict(dict)
    span = statement.span
    for transition, (outcome, *_) in enumerate(space.parts if space else ()):
        chance = outcome.rate
        if not (space and isinstance(chance, Chance) and chance.action is statement):
            continue
        firings = space.firings_of(transition)
        sources, targets = (ends[firings].astype(np.int64) for ends in (space.sources, space.targets))
        if chance.node is None:
            return [_Edges.certain(sources, targets)]
        span = outcome.span
        ranges = _ranges(chance.node, frame_of(sources, variables_in(chance.scope), namespace), chance.scope)
        for source, target, (low, high) in zip(sources.tolist(), targets.tolist(), ranges, strict=True):
            least, most = found[source].get(target, (0, 0))
            found[source][target] = least + low, most + high
    return list(_categorical(span, np.array(list(found), dtype=np.int64), list(found.values()), namespace))


def _categorical(
    span: Span, sources: Ints, chances: Sequence[dict[int, _Range]], namespace: Namespace
) -> Iterator[_Edges]:
    states = namespace.states
    for source, ranges in zip(sources.tolist(), chances, strict=True):
        least, most = (sum(ends[side] for ends in ranges.values()) for side in (0, 1))
        # Intervals that reach 1 only at their upper ends would shrink to those, which nobody means.
        if source not in ranges and least < 1 - _SLACK and most <= 1 + _SLACK:
            raise ModelError(messages.rest_unstated(span, float(most), states[source], len(sources) == 1))
        if least > 1 + _SLACK or most < 1 - _SLACK:
            raise ModelError(outputs.probabilities_not_one(span, least if least > 1 else most))
        lower, upper, polytope = _distributions(tuple(ranges.values()))
        targets = np.array(list(ranges))[upper > 0]
        yield _Edges(np.full(len(targets), source), targets, lower[upper > 0], upper[upper > 0], polytope)


def _chances(call: ex.Call, frame: Frame, scope: Scope) -> list[dict[int, _Range]]:
    """For each iteration, by state. Where indices make two outcomes one state, their chances add up."""
    found: list[dict[int, _Range]] = [
        defaultdict(lambda: (Fraction(0), Fraction(0))) for _ in range(frame.size)
    ]
    written: dict[str, ex.Node] = {}
    for argument in call.arguments:
        if not isinstance(argument, ex.Labelled):
            raise ModelError(names.wrong_form(argument.span, "`state: probability`"))
        label = argument.label
        if isinstance(label, ex.Name) and (first := written.setdefault(label.text, label)) is not label:
            raise ModelError(chain.stated_twice(label.span, f"the chance of `{label.text}`", first.span))
        lowered, inner = loop(call.loop if argument is call.arguments[-1] else None, scope)
        parents, repeated = lowered.unroll(frame)
        targets = repeated.evaluate(state(label, inner))
        ranges = _ranges(argument.value, repeated, inner)
        for parent, target, (low, high) in zip(parents.tolist(), targets.tolist(), ranges, strict=True):
            least, most = found[parent][target]
            found[parent][target] = least + low, most + high
    return found


def _ranges(node: ex.Node, frame: Frame, scope: Scope) -> Iterator[_Range]:
    lows, highs = (frame.evaluate_exactly(formula(end, scope)) for end in interval_ends(node))
    for low, high in zip(lows, highs, strict=True):
        if low > high:
            raise ModelError(numbers.reversed_interval(node.span, low, high))
        if low < 0 or high > 1:
            raise ModelError(chain.not_a_probability(node.span, low if low < 0 else high))
        yield low, high


@lru_cache(_REMEMBERED)
def _distributions(ranges: tuple[_Range, ...]) -> tuple[Floats, Floats, Constrained | None]:
    """The ends that each chance can reach, and the set of the positive ones unless that is a point."""
    least, most = (sum(ends[side] for ends in ranges) for side in (0, 1))
    if least >= 1 or most <= 1:
        point = np.array([float(low / least if least >= 1 else high / most) for low, high in ranges])
        return point, point, None
    reached = [(max(low, 1 - most + high), min(high, 1 - least + low)) for low, high in ranges]
    lower, upper = np.array(reached, dtype=np.float64).T
    if all(low == high for low, high in reached):
        return lower, upper, None
    return (
        lower,
        upper,
        Constrained.distributions([ends for ends, top in zip(reached, upper, strict=True) if top]),
    )
