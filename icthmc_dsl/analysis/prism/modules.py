"""Modules, with their copies written out, as one system."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TypeVar

from icthmc_dsl.analysis.prism.definitions import Definitions, Renaming
from icthmc_dsl.analysis.prism.expressions import of_type
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import names, numbers
from icthmc_dsl.diagnostics.catalogue import prism as messages
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.model.system import TRUTH_LABELS, StateVariable, Synchronisation, System, Transition, Update
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.expressions import Interval, Name, Node
from icthmc_dsl.syntax.prism import tree

T = TypeVar("T")
_LARGEST_INT = 2**31 - 1  # PRISM's, which ends the range of an `int` variable


@dataclass(frozen=True, eq=False)
class Module:
    name: str  # "" for the global variables
    parts: Sequence[tree.Variable | tree.Command]
    renaming: Renaming

    def renamed(self, name: Name) -> Name:
        return self.renaming.get(name.text, name)

    @property
    def variables(self) -> list[tree.Variable]:
        return [part for part in self.parts if isinstance(part, tree.Variable)]

    @property
    def commands(self) -> list[tree.Command]:
        return [part for part in self.parts if isinstance(part, tree.Command)]

    def action(self, command: tree.Command) -> str:
        return self.renamed(command.action.name).text if command.action.name else ""


def declare_modules(declarations: Sequence[Node], definitions: Definitions) -> list[Module]:
    """Enters their variables among the definitions. Raises ModelError."""
    written: dict[str, tree.Module | tree.Copy] = {}
    for each in declarations:
        if isinstance(each, tree.Module | tree.Copy) and written.setdefault(each.name.text, each) is not each:
            raise ModelError(
                names.duplicate_name(each.name.span, each.name.text, written[each.name.text].span)
            )
    modules = [Module("", [each for each in declarations if isinstance(each, tree.Variable)], {})]
    modules += [_written_out(each, written, definitions, []) for each in written.values()]
    for module in modules:
        for variable in module.variables:
            name = module.renamed(variable.name)
            definitions.claim(name)
            is_truth = isinstance(variable.domain, Name) and variable.domain.text == "bool"
            definitions.variables[name.text] = "bool" if is_truth else "int"
    return modules


def _written_out(
    module: tree.Module | tree.Copy,
    written: dict[str, tree.Module | tree.Copy],
    definitions: Definitions,
    copies: list[str],
) -> Module:
    name = module.name.text
    if isinstance(module, tree.Module):
        return Module(name, module.parts, {})
    if name in copies:
        raise ModelError(names.circular_definition(module.name.span, copies[copies.index(name) :]))
    if module.original.text not in written:
        raise ModelError(messages.undeclared(module.original.span, "module", module.original.text, written))
    original = _written_out(written[module.original.text], written, definitions, [*copies, name])
    own = _renaming(module.renamings, definitions)
    for variable in original.variables:
        if (old := original.renamed(variable.name).text) not in own:
            raise ModelError(messages.not_renamed(module.name.span, old, original.name))
    return Module(
        name, original.parts, own | {old: own.get(new.text, new) for old, new in original.renaming.items()}
    )


def _renaming(pairs: Sequence[tree.Renaming], definitions: Definitions) -> dict[str, Name]:
    renaming: dict[str, Name] = {}
    for pair in pairs:
        if (earlier := renaming.setdefault(pair.old.text, pair.new)) is not pair.new:
            raise ModelError(names.duplicate_name(pair.old.span, pair.old.text, earlier.span))
        for name in (pair.old, pair.new):
            if name.text in definitions.formulas:
                raise ModelError(messages.formula_renamed(name.span, name.text))
    return renaming


def system_of(
    modules: Sequence[Module], initial: tree.Initial | None, definitions: Definitions, span: Span
) -> System:
    """A transition's `rate` is a formula, which may hold parameters. Raises ModelError with every mistake."""
    mistakes: list[Diagnostic] = []

    def attempt(work: Callable[..., T], *arguments: object) -> list[T]:
        try:
            return [work(*arguments)]
        except ModelError as mistake:
            mistakes.extend(mistake.diagnostics)
            return []

    owners = {module.renamed(each.name).text: module.name for module in modules for each in module.variables}
    variables: list[StateVariable] = []
    by_action: dict[str, dict[str, list[Transition]]] = defaultdict(lambda: defaultdict(list))
    for module in modules:
        for variable in module.variables:
            variables += attempt(_variable, variable, module, initial, definitions)
        for command in module.commands:
            party = by_action[module.action(command)][module.name]
            for update in command.updates:
                party += attempt(_transition, command, update, module, owners, definitions)
    alone = []
    synchronisations = []
    for action, parties in by_action.items():
        if action and len(parties) > 1:
            synchronisations += attempt(_synchronisation, action, list(parties.values()))
        else:
            alone += [transition for party in parties.values() for transition in party]
    starts = attempt(definitions.formula, "bool", initial.condition) if initial else []
    if not owners:
        mistakes.append(messages.no_variables(span))
    if mistakes:
        raise ModelError(*dict.fromkeys(mistakes))
    return System(
        tuple(variables), tuple(alone), initial.span if initial else span, tuple(synchronisations), *starts
    )


def _variable(
    variable: tree.Variable, module: Module, initial: tree.Initial | None, definitions: Definitions
) -> StateVariable:
    name = module.renamed(variable.name)
    kind = definitions.variables[name.text]
    domain = variable.domain
    if isinstance(domain, Interval):
        low, high = (
            int(definitions.number("int", end, module.renaming)) for end in (domain.low, domain.high)
        )
        if low > high:
            raise ModelError(numbers.reversed_interval(domain.span, low, high))
    else:
        low, high = (0, 1) if kind == "bool" else (-_LARGEST_INT, _LARGEST_INT)
    start = low if isinstance(domain, Interval) else 0
    if variable.start:
        if initial:
            raise ModelError(messages.two_starts(variable.start.span, initial.span))
        start = int(definitions.number(kind, variable.start, module.renaming))
        if not low <= start <= high:
            raise ModelError(messages.start_outside(variable.start.span, name.text, start, low, high))
    return StateVariable(name.text, low, high, start, name.span, TRUTH_LABELS if kind == "bool" else ())


def _transition(
    command: tree.Command,
    update: tree.Update,
    module: Module,
    owners: dict[str, str],
    definitions: Definitions,
) -> Transition:
    guard = definitions.formula("bool", command.guard, module.renaming)
    rate: Expression = Fraction(1)
    if update.rate:
        written = of_type("double", update.rate, definitions.resolver(module.renaming))
        rate = definitions.settled(written, update.rate.span, is_rate=True)
    updates: dict[str, Update] = {}
    for assignment in update.assignments:
        name = module.renamed(assignment.variable).text
        span = assignment.variable.span
        if name not in owners:
            raise ModelError(messages.undeclared(span, "variable", name, owners))
        if owners[name] not in ("", module.name):
            raise ModelError(messages.foreign_update(span, name, owners[name]))
        if name in updates:
            raise ModelError(messages.updated_twice(span, name))
        value = definitions.formula(definitions.variables[name], assignment.value, module.renaming)
        updates[name] = Update(name, value, assignment.span)
    # No action can have the name that an unlabelled command gets.
    name = module.action(command) or f"{module.name}:{command.span.line}"
    return Transition(name, update.span, guard, tuple(updates.values()), rate)


def _synchronisation(action: str, parties: Sequence[Sequence[Transition]]) -> Synchronisation:
    changed: set[str] = set()
    for party in parties:
        own = {update.variable: update.span for transition in party for update in transition.updates}
        for variable in sorted(changed & own.keys()):
            raise ModelError(messages.shared_update(own[variable], variable, action))
        changed |= own.keys()
    return Synchronisation(action, tuple(map(tuple, parties)))
