"""What the names in PRISM's files mean, once the `.icm` file and `--set` have had their say."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field
from fractions import Fraction
from functools import partial

from icthmc_dsl.analysis.declarations import Constants
from icthmc_dsl.analysis.formulas import constant
from icthmc_dsl.analysis.prism.expressions import Resolver, Type, Typed, of_type, typed
from icthmc_dsl.analysis.scope import Kind, Namespace, Scope, Symbol
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import names
from icthmc_dsl.diagnostics.catalogue import prism as messages
from icthmc_dsl.model.formulas.expression import Expression, Variable, simplify, variables_of
from icthmc_dsl.model.system.conditions import substituted
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import parse_expression
from icthmc_dsl.syntax.expressions import Name, Node
from icthmc_dsl.syntax.prism import tree
from icthmc_dsl.syntax.traversal import words_in

# Formulas read these two as if they were variables, under names that no variable can have.
BUILT_IN_LABELS = {"init": '"init"', "deadlock": '"deadlock"'}
Renaming = Mapping[str, Name]
_TYPES: dict[str, Type] = {"const": "int", "int": "int", "bool": "bool"}  # any other is a double
_MOST_PARTS = 100_000  # formulas that each use the one before twice would take for ever to write out


@dataclass(eq=False)
class Definitions:
    """A constant stays a `Variable` of a formula if it is a parameter, a covariate or without a value.

    In a rate, so does one that a `with` may replace.
    """

    namespace: Namespace
    overrides: Constants
    constants: dict[str, tree.Constant] = field(default_factory=dict)
    formulas: dict[str, tree.Formula] = field(default_factory=dict)
    labels: dict[str, tree.Label] = field(default_factory=dict)
    variables: dict[str, Type] = field(default_factory=dict)
    of_properties: set[str] = field(default_factory=set)  # the constants that their files declare
    spans: dict[str, Span] = field(default_factory=dict)  # of constants, formulas and variables
    _values: dict[str, Expression] = field(default_factory=dict)

    def add(self, declaration: Node) -> None:
        match declaration:
            case tree.Constant():
                self.claim(declaration.name)
                self.constants[declaration.name.text] = declaration
            case tree.Formula():
                self.claim(declaration.name)
                self.formulas[declaration.name.text] = declaration
            case tree.Label(name=name):
                if name.text in BUILT_IN_LABELS:
                    raise ModelError(names.duplicate_name(name.span, name.text, Span("")))
                if (earlier := self.labels.setdefault(name.text, declaration)) is not declaration:
                    raise ModelError(names.duplicate_name(name.span, name.text, earlier.span))

    def claim(self, name: Name) -> None:
        if name.text in self.spans:
            raise ModelError(names.duplicate_name(name.span, name.text, self.spans[name.text]))
        self.spans[name.text] = name.span

    def resolver(self, renaming: Renaming | None = None, has_labels: bool = False) -> Resolver:
        return partial(_Expansion(self).resolve, renaming or {}, has_labels)

    def formula(self, wanted: Type, node: Node, renaming: Renaming | None = None) -> Expression:
        """In the variables alone."""
        return self.settled(of_type(wanted, node, self.resolver(renaming)), node.span)

    def condition(self, node: Node) -> Expression:
        """In the variables and the built-in labels."""
        return self.settled(of_type("bool", node, self.resolver(has_labels=True)), node.span)

    def number(self, wanted: Type, node: Node, renaming: Renaming | None = None) -> Fraction:
        value = self.formula(wanted, node, renaming)
        if not isinstance(value, Fraction):
            raise ModelError(messages.not_constant(node.span, min(variables_of(value))))
        return value

    def settled(self, written: Expression, span: Span, is_rate: bool = False) -> Expression:
        """Simplified. Raises ModelError for each constant in it that has no value, or no single one."""
        value = simplify(written if is_rate else self._as_declared(written, span))
        if mistakes := list(self._unsettled(value, span, is_rate)):
            raise ModelError(*mistakes)
        return value

    def _as_declared(self, written: Expression, span: Span) -> Expression:
        """Only rates follow a `with`, so any other use of its constant stands in its way."""
        if not self.namespace.varied:
            return written
        used = variables_of(written) & self.namespace.varied
        for name in used:
            self.namespace.fixed_uses.setdefault(name, span)
        return substituted(written, {name: self.namespace.symbols[name].value for name in used})

    def adopt(self, replaced: Collection[str]) -> list[str]:
        """Declares those constants as a `const` line would, unless there is one, and returns them."""
        symbols = self.namespace.symbols
        adopted = sorted(self.constants.keys() & {*replaced} - symbols.keys())
        for text in adopted:
            name = self.constants[text].name
            if (value := self.namespace.attempt(self._declared_value, name)) is None:
                self.namespace.faulty.add(text)
            symbols[text] = Symbol(Kind.NUMBER, name.span, value)
        return adopted

    def _declared_value(self, name: Name) -> Expression:
        value = self.settled(self.resolver()(name).value, name.span)
        assert isinstance(value, Fraction)
        return value

    def vary(self, adopted: Collection[str]) -> None:
        """Once the replaced constants are known. What was worked out from them before cannot follow them."""
        namespace = self.namespace
        self._values.clear()
        mentioned = words_in(namespace.statements) & {*self.constants, *self.formulas} - namespace.varied
        worked_out: list[Node] = [Name(self.spans[text], text) for text in sorted(mentioned)]
        worked_out += filter(None, (self.constants[t].value for t in adopted if t not in self.overrides))
        for node in worked_out:
            if found := namespace.attempt(typed, node, self.resolver()):
                self._as_declared(found.value, node.span)

    def _unsettled(self, value: Expression, span: Span, is_rate: bool) -> Iterator[Diagnostic]:
        for name in sorted(variables_of(value) & self.constants.keys() - self.namespace.varied):
            if not (kind := self.uncertainty(name)):
                yield messages.undefined_constant(self.spans[name], name, name in self.of_properties)
            elif not is_rate:
                yield messages.uncertain_constant(span, name, kind)

    def uncertainty(self, name: str) -> str:
        """What the `.icm` file has made of the constant, if not one number."""
        if name in self.namespace.covariates:
            return "a covariate"
        symbol = self.namespace.symbols.get(name)
        return "a parameter" if symbol and symbol.kind is Kind.PARAMETER else ""

    def value(self, name: Name, expansion: "_Expansion") -> Typed:
        declared = self.constants[name.text]
        kind = _TYPES.get(declared.type.text, "double")
        if name.text not in self._values:
            with expansion.inside(declared.name):
                self._values[name.text] = self._value(declared, kind, expansion)
        return Typed(self._values[name.text], kind)

    def _value(self, declared: tree.Constant, kind: Type, expansion: "_Expansion") -> Expression:
        name = declared.name.text
        if self.uncertainty(name) or name in self.namespace.varied:
            return Variable(name)
        if supplied := self._supplied(declared.name):
            number, span = supplied
            if (kind == "int" and number.denominator != 1) or (kind == "bool" and number not in (0, 1)):
                raise ModelError(messages.wrong_value(span, name, kind, float(number)))
            return number
        if declared.value is None:
            return Variable(name)
        value = simplify(of_type(kind, declared.value, partial(expansion.resolve, {}, False)))
        if varying := variables_of(value) & self.variables.keys():
            raise ModelError(messages.not_constant(declared.value.span, min(varying)))
        return value

    def _supplied(self, name: Name) -> tuple[Fraction, Span] | None:
        scope = Scope(self.namespace)
        if (symbol := self.namespace.symbols.get(name.text)) and symbol.kind is Kind.NUMBER:
            return scope.lookup(name, Kind.NUMBER), symbol.span
        if name.text not in self.overrides:
            return None
        given = self.overrides[name.text]
        text = str(given).lower() if isinstance(given, bool) else str(given)
        node = parse_expression(text, f"<constant {name.text}>")
        return constant(node, scope), node.span


class _Expansion:
    """Writes out the formulas, labels and constants of one expression."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._open: list[Name] = []
        self._parts = 0

    @contextmanager
    def inside(self, name: Name) -> Iterator[None]:
        if name in self._open:
            cycle = [each.text for each in self._open[self._open.index(name) :]]
            raise ModelError(names.circular_definition(name.span, cycle))
        self._open.append(name)
        yield
        self._open.pop()

    def resolve(self, renaming: Renaming, has_labels: bool, name: Name) -> Typed:
        known = self._definitions
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise ModelError(messages.too_long([*self._open, name][0].span, _MOST_PARTS))
        if name.is_quoted:
            return self._label(name, has_labels)
        if formula := known.formulas.get(name.text):  # before renaming, which thus reaches its contents
            with self.inside(formula.name):
                return typed(formula.value, partial(self.resolve, renaming, has_labels))
        name = renaming.get(name.text, name)
        if name.text in known.variables:
            return Typed(Variable(name.text), known.variables[name.text])
        if name.text in known.constants:
            return known.value(name, self)
        raise ModelError(
            messages.undeclared(name.span, "variable, constant or formula", name.text, known.spans)
        )

    def _label(self, name: Name, is_allowed: bool) -> Typed:
        if not is_allowed:
            raise ModelError(
                messages.misplaced(name.span, "a label", "make it a `formula`, and drop the quotes")
            )
        if name.text in BUILT_IN_LABELS:
            return Typed(Variable(BUILT_IN_LABELS[name.text]), "bool")
        labels = self._definitions.labels
        if name.text not in labels:
            raise ModelError(messages.undeclared(name.span, "label", name.text, [*labels, *BUILT_IN_LABELS]))
        with self.inside(labels[name.text].name):
            return Typed(
                of_type("bool", labels[name.text].condition, partial(self.resolve, {}, True)), "bool"
            )
