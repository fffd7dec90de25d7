"""Numbers, conditions and single states: exact where constant, and formulas where they have variables."""

from fractions import Fraction

from icthmc_dsl.analysis.scope import Kind, Scope
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import names, numbers, polytopes
from icthmc_dsl.model import arithmetic
from icthmc_dsl.model.expression import Expression, operate
from icthmc_dsl.model.loops import FIRST, LAST, Frame, Lookup, Term
from icthmc_dsl.syntax.expressions import (
    Call,
    Comparison,
    Indexed,
    Infix,
    Name,
    Node,
    Number,
    Unary,
    Vector,
    is_word,
)

_PI = Fraction("3.1415926535897932384626433832795028841971693993751")
_OF_ONE = ("exp", "log", "sqrt", "abs", "floor")
_OF_SEVERAL = ("min", "max")
NUMBER_WORDS = ("pi", "infinity", "first", "last")


def formula(node: Node, scope: Scope) -> Expression:
    match node:
        case Number():
            return arithmetic.literal(node.text, node.span)
        case Name():
            return _named(node, scope)
        case Unary(operator="+"):
            return formula(node.operand, scope)
        case Unary():
            name = "negate" if node.operator == "-" else node.operator
            return operate([name], [formula(node.operand, scope)], node.span)
        case Infix():
            return operate(node.operators, [formula(operand, scope) for operand in node.operands], node.span)
        case Comparison():
            return _comparison(node, scope)
        case Call():
            return _call(node, scope)
        case Vector(items=(_, _)):
            raise ModelError(numbers.interval_as_number(node.span))
    raise ModelError(names.wrong_form(node.span, "a number"))


def constant(node: Node, scope: Scope) -> Fraction:
    value = formula(node, scope)
    if not isinstance(value, Fraction):
        raise ModelError(names.wrong_form(node.span, "a constant"))
    return value


def state(node: Node, scope: Scope) -> Term:
    if isinstance(node, Name):
        return scope.lookup(node, Kind.STATE)
    if not isinstance(node, Indexed):
        raise ModelError(names.wrong_form(node.span, "a state"))
    scope = scope.with_covariates(False)
    return member(node, tuple(formula(index, scope) for index in node.indices), scope)


def member(node: Indexed, indices: tuple[Expression, ...], scope: Scope) -> Term:
    family = scope.lookup(node.name, Kind.FAMILY)
    if len(indices) != family.indices.shape[1]:
        raise ModelError(names.wrong_index_count(node.span, family.name, family.indices.shape[1]))
    return Lookup(family, indices, node.span)


def is_state(node: Node, scope: Scope) -> bool:
    return isinstance(node, Indexed) or (isinstance(node, Name) and scope.kind_of(node) is Kind.STATE)


def is_number_word(node: Node, word: str, scope: Scope) -> bool:
    """Whether this is the language's word. A constant or loop variable of that name hides it."""
    return isinstance(node, Name) and is_word(node, word) and scope.kind_of(node) is not Kind.NUMBER


def _named(name: Name, scope: Scope) -> Expression:
    if name.text not in NUMBER_WORDS or not is_number_word(name, name.text, scope):
        return scope.lookup(name, Kind.NUMBER)
    if name.text == "infinity":
        raise ModelError(numbers.infinite_value(name.span))
    return _PI if name.text == "pi" else scope.subject_variable(name, FIRST if name.text == "first" else LAST)


def _comparison(node: Comparison, scope: Scope) -> Expression:
    compares_states = set(node.operators) <= {"=", "!="} and is_state(node.operands[0], scope)
    sides = [(_state_number if compares_states else formula)(operand, scope) for operand in node.operands]
    tests = [operate([name], sides[k : k + 2], node.span) for k, name in enumerate(node.operators)]
    return operate(["and"] * (len(tests) - 1), tests, node.span)


def _state_number(node: Node, scope: Scope) -> Expression:
    """For `if s != t`."""
    term = state(node, scope)
    if isinstance(term, Lookup) and all(isinstance(index, Fraction) for index in term.indices):
        term = int(term.states(Frame())[0])
    if isinstance(term, Lookup):
        raise ModelError(names.wrong_form(node.span, "a loop variable or a fixed state"))
    return Fraction(term) if isinstance(term, int) else term


def _call(call: Call, scope: Scope) -> Expression:
    name = call.name.text
    if name == "sum":
        from icthmc_dsl.analysis.sums import written_out  # loops hold formulas, and sums hold loops

        return written_out(call, scope)
    if name in ("rate", "exit", "initial"):
        raise ModelError(polytopes.only_in_constraints(call.span, name))
    if name not in _OF_ONE + _OF_SEVERAL:
        raise ModelError(numbers.unknown_function(call.name.span, name, _OF_ONE + _OF_SEVERAL))
    if call.loop:
        raise ModelError(names.wrong_form(call.loop.span, "a plain argument"))
    if name in _OF_ONE and len(call.arguments) > 1:
        raise ModelError(numbers.wrong_argument_count(call.span, name))
    operands = [formula(argument, scope) for argument in call.arguments]
    return operate([name] * (1 if name in _OF_ONE else len(operands) - 1), operands, call.span)
