"""An imported model: its system, and then its labels, formulas and rewards over the reachable states."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import field
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from icthmc_dsl.analysis.prism import rewards
from icthmc_dsl.analysis.prism.definitions import BUILT_IN_LABELS, Definitions
from icthmc_dsl.analysis.prism.expressions import of_type, typed
from icthmc_dsl.analysis.prism.modules import Module, declare_modules, system_of
from icthmc_dsl.analysis.scope import AlreadyReported, Kind, NotYetDefined, Symbol
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import names
from icthmc_dsl.diagnostics.catalogue import prism as messages
from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.formulas.expression import Expression, evaluate, variables_of
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.model.system import StateSpace, System
from icthmc_dsl.model.timeline.signs import initial_states
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Name, Node
from icthmc_dsl.syntax.prism import tree


@dataclass(eq=False)
class PrismModel:
    span: Span
    definitions: Definitions
    modules: Sequence[Module] = ()
    rewards: list[tree.Rewards] = field(default_factory=list)
    initial: tree.Initial | None = None
    space: StateSpace | None = None  # once the system is explored
    chain: Chain | None = None  # once that is made

    def declare(self, declarations: Sequence[Node]) -> None:
        """Raises ModelError."""
        for each in declarations:
            self.definitions.add(each)
            if isinstance(each, tree.Initial):
                if self.initial:
                    raise ModelError(messages.two_starts(each.span, self.initial.span))
                self.initial = each
            elif isinstance(each, tree.Rewards):
                if each.name and (earlier := self.named_rewards.get(each.name.text)):
                    raise ModelError(names.duplicate_name(each.name.span, each.name.text, earlier.span))
                self.rewards.append(each)
        self.modules = declare_modules(declarations, self.definitions)

    @property
    def named_rewards(self) -> dict[str, tree.Rewards]:
        return {each.name.text: each for each in self.rewards if each.name}

    def system(self) -> System:
        """Checks the parts that no query may ever use, too. Raises ModelError."""
        known = self.definitions
        attempt = known.namespace.attempt
        actions = {module.action(command) for module in self.modules for command in module.commands}
        for text in (*known.constants, *known.formulas):
            attempt(typed, Name(known.spans[text], text), known.resolver())
        for label in known.labels.values():
            attempt(of_type, "bool", label.condition, known.resolver(has_labels=True))
        for item in (item for each in self.rewards for item in each.items):
            attempt(rewards.check_reward, item, actions, known)
        return system_of(self.modules, self.initial, known, self.span)

    @property
    def explored(self) -> StateSpace:
        if self.space is None:
            raise AlreadyReported
        return self.space

    def holds(self, condition: Expression) -> Bools:
        space = self.explored
        size = len(space.states)
        used = variables_of(condition)
        values = space.states.values(used)
        if BUILT_IN_LABELS["init"] in used:
            values[BUILT_IN_LABELS["init"]] = np.bincount(space.initial, minlength=size).astype(float)
        if BUILT_IN_LABELS["deadlock"] in used:
            values[BUILT_IN_LABELS["deadlock"]] = 1.0 * (np.bincount(space.sources, minlength=size) == 0)
        return evaluate(condition, values, size) != 0

    def sets(self) -> dict[str, Ints]:
        """The labels, for a table's cells. A missing constant is a mistake only where a line uses one."""
        found = {}
        for text, label in self.definitions.labels.items():
            with suppress(ModelError, AlreadyReported):
                found[text] = self._label(label.name)
        return found

    def function(self, structure: tree.Rewards) -> Function:
        in_states = rewards.in_states(structure, self.explored, self.definitions)
        on_firings = rewards.on_firings(structure, self.explored, self.definitions)
        assert self.chain
        return Function(in_states, None if on_firings is None else on_firings[self.chain.edge_firing])

    @property
    def starts(self) -> Ints:
        """An `initial` line may have replaced the model's own."""
        size = len(self.explored.states)
        assert self.chain
        return np.flatnonzero(initial_states(self.chain.initial, size))

    def export(self) -> None:
        """Offers its names to the lines of the `.icm` file. Each is worked out only if one uses it."""
        known = self.definitions
        imported = known.namespace.imported

        def offer(text: str, span: Span, kind: Kind, define: Callable[[Name], Any]) -> None:
            imported.setdefault(text, {}).setdefault(kind, Symbol(kind, span, define))

        for text in (*known.constants, *known.formulas):
            offer(text, known.spans[text], Kind.NUMBER, partial(self._number, text))
        for text, truth in (("false", 0), ("true", 1)):
            offer(text, self.span, Kind.NUMBER, partial(_fixed, Fraction(truth)))
        for text in (*known.labels, *BUILT_IN_LABELS):
            offer(text, known.labels[text].span if text in known.labels else self.span, Kind.SET, self._label)
        for place, each in enumerate(self.rewards, 1):
            aliases = [each.name.text, f"rewards {each.name.text}"] if each.name else []
            for text in (*aliases, f"rewards {place}"):
                offer(text, each.span, Kind.FUNCTION, partial(self._rewards, each))
        known.namespace.is_truth = self._is_truth
        self._check_rivals()

    def _is_truth(self, use: Name) -> bool:
        known = self.definitions
        return use.text in known.spans and known.resolver()(Name(use.span, use.text)).type == "bool"

    def _check_rivals(self) -> None:
        """A line on top can replace a constant. It must not seem to replace anything else."""
        known = self.definitions
        numbers = {*known.formulas, *known.variables}
        taken = {
            Kind.NUMBER: numbers,
            Kind.PARAMETER: numbers,
            Kind.SET: known.labels,
            Kind.FUNCTION: self.named_rewards,
        }
        known.namespace.diagnostics += [
            messages.imported_name(symbol.span, text)
            for text, symbol in known.namespace.symbols.items()
            if text in taken.get(symbol.kind, ())
        ]

    def _number(self, text: str, use: Name) -> Expression:
        known = self.definitions
        return known.settled(known.resolver()(Name(use.span, text)).value, use.span)

    def _label(self, use: Name) -> Ints:
        self._need_states(use)
        return np.flatnonzero(
            self.holds(self.definitions.condition(Name(use.span, use.text, is_quoted=True)))
        )

    def _rewards(self, structure: tree.Rewards, use: Name) -> Function:
        self._need_states(use)
        return self.function(structure)

    def _need_states(self, use: Name) -> None:
        if not self.definitions.namespace.are_states_numbered:
            raise NotYetDefined(use)


def _fixed(value: Fraction, _use: Name) -> Fraction:
    return value
