"""`with NAME = VALUE`. Rates hold a replaced constant as a covariate; all else is analysed again."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

from icthmc_dsl.analysis.actions import action_rows
from icthmc_dsl.analysis.covariates import held_label, label_of
from icthmc_dsl.analysis.declarations import owns
from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.questions import asked
from icthmc_dsl.analysis.readings.outputs import output
from icthmc_dsl.analysis.scope import AlreadyReported, Kind, Namespace, Scope
from icthmc_dsl.analysis.tables import formula_values, function_values
from icthmc_dsl.diagnostics import ModelError, raise_errors
from icthmc_dsl.diagnostics.catalogue import chain, names
from icthmc_dsl.diagnostics.catalogue import comparisons as messages
from icthmc_dsl.model.chain.actions import is_imprecise
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.formulas.expression import Expression, Variable
from icthmc_dsl.model.formulas.loops import SUBJECT
from icthmc_dsl.model.queries.query import Asked, Forecast
from icthmc_dsl.model.queries.questions import Question
from icthmc_dsl.model.queries.replacements import Constants, Replacements
from icthmc_dsl.model.queries.templates import Template
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.traversal import nodes_in, words_in

_RESTATED = (st.Const, st.Function, st.FunctionFormula, st.Output, st.Action)


def replaced_names(nodes: Iterable[ex.Node]) -> frozenset[str]:
    return frozenset(node.name.text for node in nodes_in(nodes) if isinstance(node, qu.With))


def vary_constants(
    statements: Sequence[ex.Node], replaced: Collection[str], imported: Collection[str], namespace: Namespace
) -> None:
    """Notes the replaced constants, those that follow from them, and the statements that mention either.

    `imported` has those that have no line here.
    """
    if not replaced:
        return
    constants = [s for s in statements if isinstance(s, st.Const) and owns(s.name, namespace)]
    stated = [*imported, *(s.name.text for s in constants if s.name.text in replaced)]
    varied = (*stated, *(s.name.text for s in _derived(stated, constants)))
    symbols = namespace.symbols
    namespace.varied = frozenset(
        n for n in varied if symbols[n].value is not None and not symbols[n].sense.is_date
    )
    namespace.fixed_uses |= {name: symbols[name].span for name in varied if symbols[name].sense.is_date}
    namespace.dependants = [s for s in statements if isinstance(s, _RESTATED) and words_in([s]) & {*varied}]


def _derived(stated: Collection[str], statements: Sequence[ex.Node]) -> list[st.Const]:
    """The constants that follow from the stated ones, each after those that it needs."""
    needs = {
        s: words_in([s.value]) for s in statements if isinstance(s, st.Const) and s.name.text not in stated
    }
    changed = set(stated)
    while more := {s.name.text for s, words in needs.items() if words & changed} - changed:
        changed |= more
    waiting = changed - set(stated)
    ordered: list[st.Const] = []
    while ready := [s for s, words in needs.items() if s.name.text in waiting and not words & waiting]:
        ordered += ready
        waiting -= {s.name.text for s in ready}
    return ordered


def with_label_loops(
    request: qu.Request, namespace: Namespace
) -> tuple[ex.Loop | None, dict[str, Covariate]]:
    """The loop, with numbers for the labels of `with site = s ... for s in {north, south}`. Then each `s`."""
    if not request.loop:
        return None, {}
    given = {
        node.value.text: covariate
        for node in nodes_in([request.formula])
        if isinstance(node, qu.With) and isinstance(node.value, ex.Name)
        if (covariate := namespace.covariates.get(node.name.text)) and not covariate.is_number
    }
    labelled = {
        b.variable.text: given[b.variable.text] for b in request.loop.bindings if b.variable.text in given
    }
    bindings = [
        _over_numbers(b, labelled[b.variable.text], namespace) if b.variable.text in labelled else b
        for b in request.loop.bindings
    ]
    return replace(request.loop, bindings=tuple(bindings)), labelled


def _over_numbers(binding: ex.Binding, covariate: Covariate, namespace: Namespace) -> ex.Binding:
    domain = binding.domain
    if not isinstance(domain, ex.Members) or any(entry.loop for entry in domain.entries):
        raise ModelError(names.wrong_form(domain.span, f"labels of `{covariate.name}` that are written out"))
    entries = [
        replace(each, value=ex.Number(each.span, str(held_label(each.value, covariate, namespace))))
        for each in domain.entries
    ]
    return replace(binding, domain=replace(domain, entries=tuple(entries)))


@dataclass(frozen=True, eq=False)
class Replacing:
    """The `with`s of one part, and what they reach."""

    question: qu.Question
    premises: dict[str, qu.With]
    outer: Scope
    derived: list[st.Const]

    @classmethod
    def of(cls, question: qu.Question, scope: Scope) -> "Replacing":
        """Raises ModelError."""
        premises: dict[str, qu.With] = {}
        for premise in (each for each in question.given if isinstance(each, qu.With)):
            if (first := premises.setdefault(premise.name.text, premise)) is not premise:
                raise ModelError(chain.stated_twice(premise.span, f"`{first.name.text}`", first.span))
            _check_replaceable(premise.name, scope.namespace)
        return cls(question, premises, scope, _derived(premises, scope.namespace.dependants))

    @property
    def _constants(self) -> list[str]:
        stated = [name for name in self.premises if name not in self.outer.namespace.covariates]
        return [*stated, *(each.name.text for each in self.derived)]

    @property
    def scope(self) -> Scope:
        """Inside the part, where the constants that change are variables."""
        return self._binding(self.outer)

    def _binding(self, scope: Scope) -> Scope:
        for name in self._constants:
            if name not in scope.variables:
                scope = scope.binding(ex.Name(scope.namespace.symbols[name].span, name), Kind.NUMBER, False)
        return scope

    def asked(self) -> Asked:
        found = asked(self.question, self.scope)
        return replace(found, restated=self._restated) if self._definitions(self._constants) else found

    def replacements(self, found: Asked, labelled: dict[str, Covariate]) -> Replacements | None:
        if not self.premises:
            return None
        namespace = self.outer.namespace
        assert namespace.chain
        for (
            premise
        ) in self.premises.values():  # an imported name shows what it uses only once it is asked for
            _check_replaceable(premise.name, namespace)
        covariates = {name: each for name, each in namespace.covariates.items() if name in self.premises}
        if namespace.has_constant_rates:
            self._check_tied()
        of_constants = self._binding(Scope(namespace))
        return Replacements(
            {name: self._value(each, labelled) for name, each in self.premises.items()},
            {name: each.span for name, each in self.premises.items()},
            covariates,
            {each.name.text: formula(each.value, of_constants) for each in self.derived},
            self._changed_actions if self._actions(self._constants) else None,
            len(namespace.chain.actions),
            frozenset(name for name in self.premises if self._bears_at_once(name, found)),
            tuple(name for name, each in self.premises.items() if self._is_relative(each)),
        )

    def bears(self, name: str, found: Asked) -> bool:
        """Whether the name could change the part's value."""
        own = self.outer.namespace.chain
        assert own
        followed = {*own.rate_covariates, *own.initial_covariates}
        return bool(self._reach(name) & followed) or self._bears_at_once(name, found)

    def _bears_at_once(self, name: str, found: Asked) -> bool:
        reach = self._reach(name)
        is_read = name in getattr(found.question, "covariates", ())
        is_written = name not in self.outer.namespace.covariates and reach & self._words
        return bool(is_read or is_written or self._definitions(reach) or self._actions(reach))

    def _reach(self, name: str) -> set[str]:
        return {name, *(each.name.text for each in _derived([name], self.derived))}

    @property
    def _words(self) -> set[str]:
        given = tuple(each for each in self.question.given if not isinstance(each, qu.With))
        return words_in([replace(self.question, given=given)]) - self.outer.variables.keys()

    def _is_relative(self, premise: qu.With) -> bool:
        """Whether a covariate's new value follows from its own, as in `with age = age + 10`."""
        name = premise.name.text
        is_covariate = name in self.outer.namespace.covariates and name not in self.outer.variables
        return is_covariate and name in words_in([premise.value])

    def _value(self, premise: qu.With, labelled: dict[str, Covariate]) -> Expression:
        covariate = self.outer.namespace.covariates.get(premise.name.text)
        if not covariate or covariate.is_number:
            scope = self.outer
            if self._is_relative(premise):
                scope.mentioned.add(SUBJECT)
                scope = scope.binding(premise.name, Kind.NUMBER, False)
            return formula(premise.value, scope)
        label = label_of(premise.value)
        if isinstance(label, str) and label in labelled and labelled[label].labels == covariate.labels:
            return Variable(label)
        return held_label(premise.value, covariate, self.outer.namespace)

    def _definitions(self, constants: Collection[str]) -> list[ex.Node]:
        """The functions and outputs that the part asks about, and that mention the constants."""
        return [
            statement
            for statement in self.outer.namespace.dependants
            if {name.text for name in _defined(statement)} & self._words
            if not words_in([statement]).isdisjoint(constants)
        ]

    def _actions(self, constants: Collection[str]) -> list[st.Action]:
        stated = (each for each in self.outer.namespace.dependants if isinstance(each, st.Action))
        return [each for each in stated if not words_in([each.guard, *each.rows]).isdisjoint(constants)]

    def _check_tied(self) -> None:
        """An output or action that is analysed again has uncertain numbers of its own."""
        namespace = self.outer.namespace
        assert namespace.chain
        outputs = (each for each in self._definitions(self._constants) if isinstance(each, st.Output))
        read = [
            each.value
            for name, each in namespace.symbols.items()
            if each.kind is Kind.OUTPUT and name in self._words
        ]
        untied: list[ex.Node] = [*outputs] if any(each.is_imprecise for each in read) else []
        for action in self._actions(self._constants):
            if (rows := namespace.chain.actions.get(action.name.text)) and is_imprecise(rows):
                untied.append(action)
        for statement in untied:
            name = next(name for name in self.premises if self._reach(name) & words_in([statement]))
            span = self.premises[name].span
            raise ModelError(messages.cannot_replace(span, name, messages.Obstacle.UNTIED, statement.span))

    def _under(self, constants: Constants) -> Namespace:
        namespace = self.outer.namespace
        symbols = {name: replace(namespace.symbols[name], value=value) for name, value in constants.items()}
        return replace(namespace, symbols=namespace.symbols | symbols, diagnostics=[])

    def _restated(self, constants: Constants) -> Question | Template | Forecast:
        namespace = self._under(constants)
        for statement in self._definitions(constants):
            value = namespace.attempt(_definition, statement, namespace)
            raise_errors(namespace.diagnostics)
            for name in _defined(statement):
                namespace.symbols[name.text] = replace(namespace.symbols[name.text], value=value)
        return asked(self.question, replace(self.scope, namespace=namespace)).question

    def _changed_actions(self, constants: Constants) -> dict[int, Rows]:
        namespace = self._under(constants)
        found = {
            each.name.text: namespace.attempt(action_rows, each, namespace)
            for each in self._actions(constants)
        }
        raise_errors(namespace.diagnostics)
        return {place: rows for place, name in enumerate(namespace.actions) if (rows := found.get(name))}


def _check_replaceable(name: ex.Name, namespace: Namespace) -> None:
    if name.text in namespace.faulty:
        raise AlreadyReported
    if name.text in namespace.covariates:
        return
    symbol = namespace.symbols.get(name.text)
    if symbol is None and name.text in namespace.imported:
        raise ModelError(messages.not_replaceable(name.span, name.text, "another part of the imported model"))
    if symbol is None:
        Scope(namespace).lookup(name, Kind.NUMBER)  # for its mistake
    elif symbol.kind is not Kind.NUMBER or not isinstance(symbol.value, Fraction):
        raise ModelError(messages.not_replaceable(name.span, name.text, symbol.kind.value))
    for reached in (name.text, *(each.name.text for each in _derived([name.text], namespace.dependants))):
        if use := namespace.fixed_uses.get(reached):
            raise ModelError(messages.cannot_replace(name.span, name.text, messages.Obstacle.FIXED_USE, use))


def _defined(statement: ex.Node) -> Sequence[ex.Name]:
    if isinstance(statement, st.Output):
        return statement.components
    return [statement.name] if isinstance(statement, st.Function | st.FunctionFormula) else []


def _definition(statement: ex.Node, namespace: Namespace) -> object:
    if isinstance(statement, st.Output):
        return output(statement, namespace)
    if isinstance(statement, st.Function):
        return function_values(statement, namespace)
    assert isinstance(statement, st.FunctionFormula)
    return formula_values(statement.value, namespace)
