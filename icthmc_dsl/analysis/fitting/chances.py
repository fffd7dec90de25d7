"""The chances of actions as formulas of the fitted numbers."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from icthmc_dsl.analysis.fitting.slopes import fitted_in
from icthmc_dsl.analysis.formulas import formula, state
from icthmc_dsl.analysis.scope import Namespace, Scope
from icthmc_dsl.analysis.systems.actions import Chance, sets_variables
from icthmc_dsl.analysis.systems.frames import frame_of, variables_in
from icthmc_dsl.analysis.tables import read_table
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.formulas.arithmetic import meant_by
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.system.conditions import substituted
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st

_Outcome = tuple[Ints, Ints, Expression, Frame]  # sources, targets, their chance, and its variables


def chance_formulas(statement: st.Action, rows: Rows, namespace: Namespace) -> dict[int, Expression]:
    """By edge, for those that hold a fitted number. The statement has those as variables."""
    terms = defaultdict(list)
    find = _of_variables if sets_variables(statement, namespace) else _of_states
    for sources, targets, chance, frame in find(statement, namespace):
        for k, ends in enumerate(zip(sources.tolist(), targets.tolist(), strict=True)):
            values = {name: meant_by(float(column[k])) for name, column in frame.values.items()}
            terms[ends].append(fm.Formula(substituted(chance, values)))
    edges = enumerate(zip(rows.source.tolist(), rows.target.tolist(), strict=True))
    sums = {edge: fm.total(terms[ends]).expression for edge, ends in edges}
    return {edge: each for edge, each in sums.items() if fitted_in(each)}


def _of_states(statement: st.Action, namespace: Namespace) -> Iterator[_Outcome]:
    def read(node: Any, sources: Ints, frame: Frame, scope: Scope) -> list[_Outcome]:
        is_drawn = isinstance(node, ex.Call) and not node.loop  # a loop with fitted numbers is written out
        return [
            (sources, frame.evaluate(state(each.label, scope)), formula(each.value, scope), frame)
            for each in (node.arguments if is_drawn else ())
        ]

    entries = read_table(statement.name, statement.rows, "outcome", read, namespace, is_partial=True)
    return (outcome for entry in entries for outcome in entry)


def _of_variables(statement: st.Action, namespace: Namespace) -> Iterator[_Outcome]:
    space = namespace.outcomes
    for transition, (outcome, *_) in enumerate(space.parts if space else ()):
        chance = outcome.rate
        if space and isinstance(chance, Chance) and chance.action is statement and chance.node:
            firings = space.firings_of(transition)
            sources, targets = (ends[firings].astype(np.int64) for ends in (space.sources, space.targets))
            frame = frame_of(sources, variables_in(chance.scope), namespace)
            yield sources, targets, formula(chance.node, chance.scope), frame
