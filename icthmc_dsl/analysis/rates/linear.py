"""Formulas that are linear in rates, parameters and initial probabilities, once for a whole loop.

Until the edges are numbered, a term's unknowns are keys: see `Keys`.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis.fitting.nodes import Computed
from icthmc_dsl.analysis.formulas import UNKNOWNS, formula, state
from icthmc_dsl.analysis.listings import loop, states_in
from icthmc_dsl.analysis.scope import Kind, Namespace, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import chain, names, polytopes
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.formulas.expression import Expression, operate, operation
from icthmc_dsl.model.formulas.loops import Frame, Lookup
from icthmc_dsl.model.parameters.joint import Linear, Term
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax.traversal import children


@dataclass(frozen=True)
class Keys:
    """Parameters keep their numbers, edges come after them, and exits lie below CONSTANT."""

    parameters: int
    states: int

    @classmethod
    def of(cls, namespace: Namespace) -> "Keys":
        return cls(len(namespace.parameters), len(namespace.states))

    def edge(self, source: Ints | int, target: Ints) -> Ints:
        return self.parameters + source * self.states + target

    def initial(self, target: Ints) -> Ints:
        return self.edge(self.states, target)

    def ends(self, keys: Ints) -> tuple[Ints, Ints]:
        target = keys - self.parameters
        source = target // max(self.states, 1)  # several times as quick as `np.divmod`
        target -= source * max(self.states, 1)
        return np.maximum(source, -1, out=source), target

    @staticmethod
    def exit(source: Ints) -> Ints:
        """It is its own inverse."""
        return -2 - source


def linear(node: ex.Node, frame: Frame, scope: Scope) -> Linear:
    """Raises ModelError unless it multiplies out to a linear form."""
    if not has_unknowns(node, scope):
        return (Term.of(formula(node, scope), frame),)
    from icthmc_dsl.analysis.rates.normalisation import normal_form  # sympy is slow to import

    terms: list[Term] = []
    for unknown, coefficient in normal_form(node, scope, lambda part: has_unknowns(part, scope)).items():
        if unknown is None:
            terms.append(Term.of(coefficient, frame))
        else:
            terms += scaled(_unknown(unknown, frame, scope), coefficient, node.span, frame)
    return tuple(terms)


def unknowns_in(node: ex.Node, scope: Scope, hidden: frozenset[str] = frozenset()) -> Iterator[ex.Node]:
    match node:
        case ex.Name() if node.text not in hidden and scope.kind_of(node) is Kind.PARAMETER:
            yield node
        case ex.Indexed() if symbol := scope.namespace.symbols.get(node.name.text):
            yield from [node] * (symbol.kind is Kind.PARAMETER)
        case ex.Call() if node.name.text in UNKNOWNS:
            yield node
        case ex.Call():
            hidden |= {binding.variable.text for binding in node.loop.bindings} if node.loop else set()
            yield from (found for part in node.arguments for found in unknowns_in(part, scope, hidden))
        case ex.Unary():
            yield from unknowns_in(node.operand, scope, hidden)
        case ex.Infix() | ex.Comparison() | ex.Choice() | Computed():
            yield from (found for part in children(node) for found in unknowns_in(part, scope, hidden))


def has_unknowns(node: ex.Node, scope: Scope) -> bool:
    return any(True for _ in unknowns_in(node, scope))


def scaled(form: Linear, factor: Expression, span: Span, frame: Frame) -> Linear:
    """The factor is a formula over `frame`, whose variables every term's frame has too."""
    covariates = Term.of(factor, frame).covariates
    return tuple(
        replace(
            t,
            coefficient=operate(["*"], [t.coefficient, factor], span),
            covariates=t.covariates | covariates,
        )
        for t in form
    )


def _unknown(node: ex.Node, frame: Frame, scope: Scope) -> Linear:
    """What one of the normal form's symbols stands for in each iteration."""
    match node:
        case ex.Name() | ex.Indexed():
            return (_unit(_parameter(node, frame, scope), frame),)
        case ex.Choice() if not has_unknowns(node.condition, scope):
            return _choice(node, frame, scope)
        case ex.Call() if node.name.text == "sum":
            return _sum(node, frame, scope)
        case ex.Call() if node.name.text in UNKNOWNS:
            return _reference(node, frame, scope)
    raise ModelError(polytopes.not_linear(node.span))


def _choice(node: ex.Choice, frame: Frame, scope: Scope) -> Linear:
    condition = formula(node.condition, scope)
    branches = ((condition, node.if_true), (operate(["not"], [condition], node.span), node.if_false))
    terms = tuple(term for test, branch in branches for term in _where(test, branch, frame, scope))
    return terms or (Term.of(Fraction(0), frame),)


def _where(condition: Expression, node: ex.Node, frame: Frame, scope: Scope) -> Linear:
    """The form where the condition holds, and 0 elsewhere."""
    test = Term.of(condition, frame)
    if test.covariates:
        return tuple(
            replace(
                term,
                coefficient=operation(["if"], [condition, term.coefficient, Fraction(0)], node.span),
                covariates=term.covariates | test.covariates,
            )
            for term in linear(node, frame, scope)
        )
    taken = np.flatnonzero(test.values)
    form = linear(node, frame.take(taken), scope) if len(taken) else ()
    return tuple(replace(term, rows=taken[term.rows]) for term in form)


def _sum(node: ex.Call, frame: Frame, scope: Scope) -> Linear:
    lowered, inner_scope = loop(node.loop, scope)
    parents, inner = lowered.unroll(frame)
    terms = (term for argument in node.arguments for term in linear(argument, inner, inner_scope))
    return tuple(replace(term, rows=parents[term.rows]) for term in terms)


def _unit(keys: Ints, frame: Frame) -> Term:
    return Term(np.arange(frame.size), keys, Fraction(1), frame)


def _parameter(node: ex.Name | ex.Indexed, frame: Frame, scope: Scope) -> Ints:
    name = node if isinstance(node, ex.Name) else node.name
    written = node.indices if isinstance(node, ex.Indexed) else ()
    indices = tuple(formula(index, scope.of_an_index()) for index in written)
    return parameter_numbers(name, indices, node.span, frame, scope)


def parameter_numbers(
    name: ex.Name, indices: tuple[Expression, ...], span: Span, frame: Frame, scope: Scope
) -> Ints:
    value = Scope(scope.namespace).lookup(name, Kind.PARAMETER)
    if len(indices) != (count := 0 if isinstance(value, int) else value.indices.shape[1]):
        raise ModelError(
            names.wrong_form(
                span, f"`{name.text}[{', '.join('_' * count)}]`" if count else f"`{name.text}` alone"
            )
        )
    return frame.evaluate(Lookup(value, indices, span) if indices else value)


def _reference(node: ex.Call, frame: Frame, scope: Scope) -> Linear:
    """`exit` and `initial` also take a set, and add up over it."""
    keys = Keys.of(scope.namespace)
    word = node.name.text
    argument = node.arguments[0]
    if node.loop or len(node.arguments) > 1 or isinstance(argument, ex.Edge) != (word == "rate"):
        raise ModelError(names.wrong_form(node.span, "`rate(a -> b)`" if word == "rate" else f"`{word}(a)`"))
    if not isinstance(argument, ex.Edge):
        parents, states = states_in([argument], scope.with_covariates(False)).expand(frame)
        term = _unit(keys.exit(states) if word == "exit" else keys.initial(states), frame.take(parents))
        return (replace(term, rows=parents),)
    source, target = (frame.evaluate(state(end, scope)) for end in (argument.source, argument.target))
    return (_unit(edge_keys(source, target, argument.span, scope.namespace), frame),)


def edge_keys(source: Ints, target: Ints, span: Span, namespace: Namespace) -> Ints:
    if (is_loop := source == target).any():
        raise ModelError(chain.rate_to_itself(span, namespace.states[source[is_loop.argmax()]]))
    return Keys.of(namespace).edge(source, target)
