"""Finds each `fit(x)`, and marks every number that a fit must hold or estimate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from icthmc_dsl.analysis.fitting import parameters
from icthmc_dsl.analysis.fitting.marks import Fitted, Form, Place, Reference, variable_name
from icthmc_dsl.analysis.fitting.naming import keys_name, label_name, rate_name, state_name
from icthmc_dsl.analysis.fitting.nodes import Computed, Resolved, Slot, has_fit, is_fit
from icthmc_dsl.analysis.fitting.numbering import Numbering
from icthmc_dsl.analysis.fitting.parameters import Parameter, fitted_number
from icthmc_dsl.analysis.fitting.realisation import Realisation, estimate_in
from icthmc_dsl.analysis.fitting.rewriting import note_fixed, rewritten, unrolled, with_children, without_loop
from icthmc_dsl.analysis.fitting.vectors import marked_vector
from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.listings import loop
from icthmc_dsl.analysis.readings.outputs import DENSITY_ARGUMENTS, by_parameter
from icthmc_dsl.analysis.readings.vectors import Entry
from icthmc_dsl.analysis.scope import AlreadyReported, Kind, Namespace, Scope
from icthmc_dsl.analysis.states import name_of
from icthmc_dsl.analysis.systems.statements import WrittenRate
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import fit_language as messages
from icthmc_dsl.diagnostics.catalogue import names
from icthmc_dsl.diagnostics.catalogue.fit_language import Obstacle
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.states import indexed_name
from icthmc_dsl.model.fitting import FittedNumber, Scale
from icthmc_dsl.model.formulas.expression import Expression, Variable, operate, variables_of
from icthmc_dsl.model.outputs import FAMILIES
from icthmc_dsl.model.outputs import families as rules
from icthmc_dsl.model.system import Transition
from icthmc_dsl.model.system.conditions import substituted
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.traversal import nodes_in, words_in

_SCALES = {
    rules.POSITIVE: Scale.LOG,
    rules.NOT_NEGATIVE: Scale.LOG,
    rules.PROBABILITY: Scale.LOGIT,
    rules.CHANCE: Scale.LOGIT,
}
_REFUSED = {
    "Constant": Obstacle.CONSTANT,
    "Uniform": Obstacle.SUPPORT,
}


@dataclass(frozen=True, eq=False)
class Marked:
    statements: Sequence[ex.Node]
    numbers: Sequence[FittedNumber]
    totals: Floats
    fixed_uses: dict[str, Span]  # as in `Namespace`: the loops that used them are gone
    fitted_parameters: frozenset[str]  # formulas hold their members, so their `param` lines only declare them
    imported_rates: dict[int, Place]  # by transition, for those that use a `param`


def mark(statements: Sequence[ex.Node], namespace: Namespace) -> Marked:
    """The namespace must know the states and sets. Raises ModelError with every mistake."""
    namespace = replace(namespace.as_declared(), diagnostics=[], fixed_uses={})
    marker = _Marker(statements, namespace)
    marked: list[ex.Node] = []
    for statement in statements:
        marked += namespace.attempt(marker.statement, statement) or ()
    imported = {}
    for transition, parts in enumerate(namespace.space.parts if namespace.space else ()):
        if place := namespace.attempt(marker.imported_rate, parts[0], parts[1:]):
            imported[transition] = place
    if marker.initial and not namespace.diagnostics:
        namespace.attempt(marker.note_initial, marker.initial[0][0])
    if namespace.diagnostics or marker.has_failed:
        raise ModelError(*namespace.diagnostics)
    fitted = frozenset(name for name, own in marker.parameters.items() if own.is_fitted)
    return Marked(marked, *marker.numbering.finished(), namespace.fixed_uses, fitted, imported)


class _Marker:
    def __init__(self, statements: Sequence[ex.Node], namespace: Namespace) -> None:
        self.numbering = Numbering()
        self.parameters: dict[str, Parameter] = defaultdict(Parameter)
        self.initial: list[tuple[ex.Node, Expression]] = []
        self.has_failed = False
        self._namespace = namespace
        self._scope = Scope(namespace)
        self._components: list[str] = []  # of the output that is being marked
        # All are defined at once, as a rate may come before its `param`.
        for each in (each for each in statements if isinstance(each, st.Param)):
            if namespace.attempt(self._define, each) is None:
                namespace.faulty = namespace.faulty | {name_of(each.name).text}
                self.has_failed = True
        self._fits_initial = any(
            isinstance(each, st.Initial) and self._is_fitted(each) for each in statements
        )

    def _define(self, statement: st.Param) -> bool:
        estimate = estimate_in(statement.amount)
        is_whole = is_fit(estimate) and not isinstance(statement.amount, st.Margin)
        _refuse_fits(node for node in nodes_in([statement]) if not (is_whole and node is estimate))
        own = self.parameters[name_of(statement.name).text]
        parameters.define(statement, own, self.numbering, self._namespace)
        return True

    def statement(self, statement: ex.Node) -> list[ex.Node]:
        marked: list[ex.Node]
        match statement:
            case st.Param():
                return [statement]
            case st.Rate() | st.Transition():
                marked = [self._rate(each) for each in self._copies(statement)]
            case st.Initial():
                marked = self._initial(statement)
            case st.Output():
                self._components = [each.text for each in statement.components]
                marked = [self._table(statement, ", ".join(self._components), Form.PARAMETER)]
            case st.Action():
                marked = [self._table(statement, statement.name.text, Form.CHANCE)]
            case st.Constraint():
                for word in sorted(self._fitted_words(statement)):
                    raise ModelError(messages.constrained(statement.span, word))
                marked = [statement]
            case _:
                marked = [statement]
        _refuse_fits(nodes_in(marked))
        return marked

    def imported_rate(self, first: Transition, others: Sequence[Transition]) -> Place | None:
        """Of a PRISM command, with those that it joins."""
        if isinstance(first.rate, WrittenRate):
            return None
        span = first.span
        product = operate(["*"] * len(others), [each.rate for each in (first, *others)], span)
        if not (used := sorted(variables_of(product) & self.parameters.keys())):
            return None
        whole = Computed(span, tuple(ex.Name(span, name) for name in used), partial(_filled, product, used))
        return self._rate_place(st.Fixed(span, whole), "", self._scope)

    def note_initial(self, first: ex.Node) -> None:
        self.numbering.note_probabilities(first.span, [each for _, each in self.initial])

    def _fitted_words(self, node: ex.Node) -> set[str]:
        words = words_in([node]) - _bound_in(node)
        return {word for word in words & self.parameters.keys() if self.parameters[word].is_fitted}

    def _is_fitted(self, node: ex.Node) -> bool:
        return has_fit(node) or bool(self._fitted_words(node))

    def _differs_by_iteration(self, node: ex.Node) -> bool:
        """Whether a loop around it may give it different fitted numbers."""
        families = (word for word in self._fitted_words(node) if () not in self.parameters[word].members)
        return any(families) or has_fit(node)

    def _copies(self, node: Any) -> list[Any]:
        return without_loop(node, self._namespace) if self._differs_by_iteration(node) else [node]

    def _inside(self, node: Any) -> Scope:
        return loop(node.loop, self._scope)[1].in_a_state(words_in([node])).of_a_rate()

    def _rate(self, statement: st.Rate | st.Transition) -> ex.Node:
        name = rate_name(statement, self._scope) if has_fit(statement.amount) else ""
        place: Any = self._rate_place(statement.amount, name, self._inside(statement))
        return replace(statement, amount=place)

    def _rate_place(self, amount: st.Amount, name: str, scope: Scope) -> Place:
        place = self._place(amount, Form.AMOUNT, Scale.LOG, name, scope)
        if place.is_fitted:
            self.numbering.note_rate(_expression(place, scope))
        return place

    def _initial(self, statement: st.Initial) -> list[ex.Node]:
        if not self._fits_initial:
            place: Any = self._place(statement.amount, Form.AMOUNT, Scale.LOGIT, "", self._inside(statement))
            return [replace(statement, amount=place)]
        marked: list[ex.Node] = []
        for each in without_loop(statement, self._namespace):
            scope = self._inside(each)
            for target in each.targets:
                name = f"initial({state_name(target, self._scope)})"
                place, expression = self._probability(each.amount, Form.AMOUNT, name, scope)
                self.initial.append((statement, expression))
                marked.append(replace(each, targets=(target,), amount=place))
        return marked

    def _probability(self, value: ex.Node, form: Form, name: str, scope: Scope) -> tuple[Any, Expression]:
        place = self._place(value, form, Scale.LOGIT, name, scope)
        self.numbering.note_parameter(expression := _expression(place, scope), Scale.LOGIT)
        return place, expression

    def _table(self, statement: st.Output | st.Action, name: str, form: Form) -> ex.Node:
        rows = []
        for row in (own for each in statement.rows for own in self._copies(each)):
            own = f"{name}[{keys_name(row.keys, self._scope)}]" if has_fit(row.value) else ""
            rows.append(replace(row, value=self._distribution(row.value, form, own, self._inside(row))))
        return replace(statement, rows=tuple(rows))

    def _distribution(self, node: ex.Node, form: Form, name: str, scope: Scope) -> ex.Node:
        if not isinstance(node, ex.Call):
            return node
        family = node.name.text
        if family in _REFUSED and self._is_fitted(node):
            raise ModelError(messages.cannot_fit(node.span, _REFUSED[family]))
        if family == "MultivariateNormal" and form is Form.PARAMETER:
            mark_entry = partial(self._entry, name, scope)
            return marked_vector(node, self._components, self.numbering, mark_entry, scope)
        if family in ("Categorical", "Mixture"):
            return self._choice(node, form, name, scope)
        if family == "Density":
            return self._density(node, form, name, scope)
        if family not in FAMILIES or family == "Constant":
            return node
        own = FAMILIES[family].parameters
        arguments = []
        for parameter, value in by_parameter(node, list(own)).items():
            if own[parameter] is rules.WHOLE:
                if self._is_fitted(value):
                    raise ModelError(messages.cannot_fit(value.span, Obstacle.WHOLE))
            else:
                scale = _SCALES.get(own[parameter], Scale.PLAIN)
                value = self._place(value, form, scale, f"{name}.{parameter}", scope)
                if value.is_fitted:
                    self.numbering.note_parameter(_expression(value, scope), scale)
            arguments.append(ex.Named(value.span, ex.Name(value.span, parameter), value))
        return replace(node, arguments=tuple(arguments))

    def _density(self, call: ex.Call, form: Form, name: str, scope: Scope) -> ex.Call:
        """Its formula keeps the fitted numbers as variables, as each drifts as one wherever it stands."""
        head, *ends = by_parameter(call, DENSITY_ARGUMENTS).values()
        for end in filter(self._is_fitted, ends):
            raise ModelError(messages.cannot_fit(end.span, Obstacle.DENSITY))
        if not (isinstance(head, ex.Labelled) and isinstance(head.label, ex.Name)):
            return call
        scope = scope.binding(head.label, Kind.NUMBER, False)
        place = self._place(head.value, form, Scale.PLAIN, f"{name}.density", scope)
        if place.is_fitted:
            self.numbering.note_density(_expression(place, scope), head.label.text)
        slots: dict[int, Slot] = {}

        def change(node: ex.Node) -> ex.Node | None:
            if not isinstance(node, Fitted):
                return None
            own = ex.Name(node.span, self.numbering.numbers[node.number].name)
            slots[node.number] = Slot(node.span, own, node, variable_name(node.number))
            return Resolved(node.span, Variable(variable_name(node.number)))

        head = replace(head, value=rewritten(place.value, change))
        return replace(call, arguments=(head, *ends, *slots.values()))

    def _choice(self, call: ex.Call, form: Form, name: str, scope: Scope) -> ex.Call:
        """A `Categorical` or a `Mixture`."""
        is_mixture, is_fitted = call.name.text == "Mixture", self._is_fitted(call)
        if is_fitted and call.loop:
            repeated = unrolled(call.arguments[-1], call.loop, self._namespace)
            call = replace(call, arguments=(*call.arguments[:-1], *repeated), loop=None)
        scope = loop(call.loop, scope)[1]
        arguments, expressions = [], []
        for count, argument in enumerate(call.arguments, 1):
            if not isinstance(argument, ex.Labelled):
                raise ModelError(names.wrong_form(argument.span, "a label or a weight, a `:` and its value"))
            chance = argument.label if is_mixture else argument.value
            label = f"{count}.weight" if is_mixture else label_name(argument, count, form, self._scope)
            place, expression = self._probability(chance, form, f"{name}.{label}", scope)
            expressions.append(expression)
            if is_mixture:
                member = self._distribution(argument.value, form, f"{name}.{count}", scope)
                arguments.append(replace(argument, label=place, value=member))
            else:
                arguments.append(replace(argument, value=place))
        if is_fitted:
            self.numbering.note_probabilities(call.span, expressions)
        return replace(call, arguments=tuple(arguments))

    def _entry(
        self, name: str, scope: Scope, entry: Entry, scale: Scale, numbering: Numbering
    ) -> tuple[Place, Expression]:
        marker = copy(self)
        marker.numbering = numbering
        place = marker._place(entry.value, Form.PARAMETER, scale, f"{name}.{entry.name}", scope)
        return place, _expression(place, scope)

    def _place(self, value: ex.Node, form: Form, scale: Scale, name: str, scope: Scope) -> Place:
        span, estimate = value.span, estimate_in(value)
        if estimate is None:
            if isinstance(value, st.Hull) and self._is_fitted(value):
                raise ModelError(messages.cannot_fit(span, Obstacle.HULL))
            _refuse_fits(nodes_in([value]))
            is_chance = form is Form.CHANCE
            raise ModelError(
                messages.chance_needs_value(span)
                if is_chance
                else messages.needs_estimate(span, "this range")
            )
        limits = None
        if isinstance(value, st.Within) and has_fit(estimate):
            if not is_fit(estimate):
                raise ModelError(messages.range_of_formula(value.interval.span))
            limits = value.interval
            value = st.Fixed(span, estimate) if form is Form.AMOUNT else estimate
        # In a margin or an end of an interval, the likelihood would not depend on it.
        inside = set(map(id, nodes_in([estimate])))
        _refuse_fits(node for node in nodes_in([value, limits]) if id(node) not in inside)
        found: list[Fitted] = []

        def change(node: ex.Node) -> ex.Node | None:
            if isinstance(node, ex.Call) and is_fit(node):
                _refuse_fits(nodes_in(node.arguments))
                if found:
                    raise ModelError(messages.second_in_formula(node.span))
                found.append(fitted_number(node, limits, name, self.numbering, scope, is_param=False))
                return found[0]
            return self._formula_part(node, change, scope)

        marked = rewritten(value, change)
        return Place(span, marked, form, scale, any(isinstance(node, Fitted) for node in nodes_in([marked])))

    def _formula_part(self, node: ex.Node, change: Any, scope: Scope) -> ex.Node | None:
        match node:
            case ex.Name() if scope.kind_of(node) is Kind.PARAMETER:
                return self._reference(node, (), scope)
            case ex.Indexed() if self._scope.kind_of(node.name) is Kind.PARAMETER:
                return self._reference(node, node.indices, scope)
            case ex.Call(name=ex.Name(text="sum")) if node.loop and self._is_fitted(node):
                terms = [each for own in unrolled(node.arguments, node.loop, self._namespace) for each in own]
                whole = ex.Infix(node.span, ("+",) * len(terms), (Resolved(node.span, Fraction(0)), *terms))
                return with_children(whole, change)
            case ex.Choice() if self._differs_by_iteration(node) and self._is_constant(node.condition):
                # A branch that this iteration does not take has nothing to fit.
                note_fixed(node.condition, self._namespace)
                return rewritten(node.if_true if formula(node.condition, scope) else node.if_false, change)
        return None

    def _is_constant(self, node: ex.Node) -> bool:
        symbols = map(self._namespace.symbols.get, words_in([node]))
        return all(
            each and (each.kind in (Kind.STATE, Kind.FAMILY) or isinstance(each.value, Fraction))
            for each in symbols
        )

    def _reference(self, node: ex.Name | ex.Indexed, indices: tuple[ex.Node, ...], scope: Scope) -> Reference:
        name = name_of(node).text
        if name in self._namespace.faulty:
            raise AlreadyReported
        own = self.parameters[name]
        if own.lacks_estimate:
            raise ModelError(messages.needs_estimate(own.lacks_estimate.amount.span, f"`{name}`"))
        if len(indices) != (count := len(next(iter(own.members), ()))) or not own.members:
            form = f"`{name}[{', '.join('_' * count)}]`" if count else f"`{name}` alone"
            raise ModelError(names.wrong_form(node.span, form))
        members = own.members
        if own.is_fitted and indices and all(map(self._is_constant, indices)):
            key: Any = tuple(formula(index, scope) for index in indices)
            if key not in members:
                known = [indexed_name(name, each) for each in members]
                text = f"{name}[{', '.join(map(number, key))}]"
                raise ModelError(names.unknown_name(node.span, text, "a parameter", known))
            if not words_in(indices):
                return Reference(node.span, node, (), ((),), (members[key],), own.is_fitted)
        return Reference(node.span, node, indices, tuple(members), tuple(members.values()), own.is_fitted)


def _expression(place: Place, scope: Scope) -> Expression:
    """With the fitted numbers as variables, and the others at their estimates."""
    return formula(Realisation().of(estimate_in(place.value)), scope)


def _filled(rate: Expression, names: Sequence[str], *values: Any) -> Expression:
    return substituted(rate, dict(zip(names, values, strict=True)))


def _bound_in(node: ex.Node) -> set[str]:
    return {each.variable.text for each in nodes_in([node]) if isinstance(each, ex.Binding)}


def _refuse_fits(nodes: Iterator[ex.Node]) -> None:
    if misplaced := [node for node in nodes if is_fit(node)]:
        raise ModelError(*(messages.misplaced(node.span) for node in misplaced))
