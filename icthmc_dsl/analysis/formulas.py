"""Numbers, conditions and single states: exact where constant, and formulas where they have variables."""

from fractions import Fraction

from icthmc_dsl.analysis.covariates import compared_labels
from icthmc_dsl.analysis.dates.date_literals import holds_date, is_time
from icthmc_dsl.analysis.fitting.nodes import Computed, Resolved, is_fit
from icthmc_dsl.analysis.logistic import with_plain_logistics
from icthmc_dsl.analysis.scope import AlreadyReported, Kind, Scope
from icthmc_dsl.analysis.systems import values
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import fit_language, names, numbers, polytopes, systems
from icthmc_dsl.model.formulas import arithmetic
from icthmc_dsl.model.formulas.expression import Expression, Variable, operation, simplify
from icthmc_dsl.model.formulas.loops import FIRST, LAST, TIME, Frame, Lookup, Sole, Term
from icthmc_dsl.model.system import Valuations
from icthmc_dsl.model.system.conditions import Subscripted, resolved
from icthmc_dsl.syntax.expressions import (
    Call,
    Choice,
    Comparison,
    Indexed,
    Infix,
    Members,
    Membership,
    Name,
    Node,
    Number,
    Range,
    Unary,
    Vector,
    Where,
    is_word,
)

_ARGUMENT_COUNTS = dict.fromkeys(("exp", "log", "sqrt", "abs", "floor", "sin", "cos"), 1) | {"mod": 2}
_FUNCTIONS = (*_ARGUMENT_COUNTS, "min", "max")
UNKNOWNS = ("rate", "exit", "initial")
BUILT_IN = (*_FUNCTIONS, *UNKNOWNS, "sum")
NUMBER_WORDS = ("pi", "infinity", "first", "last")


def formula(node: Node, scope: Scope) -> Expression:
    value = simplify(as_written(node, scope))
    return resolved(value) if scope.namespace.variables else value


def as_written(node: Node, scope: Scope) -> Expression:
    """With names resolved but nothing worked out, since a branch that is not taken need have no value."""
    if holds_date(node, scope):
        from icthmc_dsl.analysis.dates.instants import amount  # dates hold formulas, and formulas hold dates

        return amount(node, scope)
    match node:
        case Number():
            return arithmetic.literal(node.text, node.span)
        case Name() | Indexed() if values.family_of(node, scope):
            return values.as_number(node, scope)
        case Indexed() if scope.reads_parameters and scope.kind_of(node.name) is Kind.PARAMETER:
            indices = tuple(as_written(index, scope.of_an_index()) for index in node.indices)
            return Subscripted(node.name.text, indices, (), node.span)
        case Indexed() if scope.kind_of(node.name) is Kind.VARIABLE:
            return scope.lookup(node.name, Kind.NUMBER)  # for its mistake
        case Name():
            return _named(node, scope)
        case Unary(operator="+"):
            return as_written(node.operand, scope)
        case Unary():
            name = "negate" if node.operator == "-" else node.operator
            return operation([name], [as_written(node.operand, scope)], node.span)
        case Infix():
            if scope.allows_time and "/" in node.operators:
                growing = (name for name, each in scope.namespace.covariates.items() if each.grows)
                node = with_plain_logistics(node, {"time", *growing})
            return operation(node.operators, [as_written(part, scope) for part in node.operands], node.span)
        case Choice():
            parts = (node.condition, node.if_true, node.if_false)
            return operation(["if"], [as_written(part, scope) for part in parts], node.span)
        case Comparison():
            return _comparison(node, scope)
        case Membership():
            return _membership(node, scope)
        case Call():
            return _call(node, scope)
        case Resolved():
            return node.value
        case Computed():
            return node.compute(*(as_written(part, scope) for part in node.sources))
        case Vector(items=(_, _)):
            raise ModelError(numbers.interval_as_number(node.span))
    raise ModelError(names.wrong_form(node.span, "a number"))


def constant(node: Node, scope: Scope) -> Fraction:
    value = formula(node, scope)
    if not isinstance(value, Fraction):
        raise ModelError(names.wrong_form(node.span, "a constant"))
    return value


def state(node: Node, scope: Scope, is_initial: bool = False) -> Term:
    if isinstance(node, Where) or (scope.namespace.variables and _is_no_loop_state(node, scope)):
        return _state_of_system(node, scope, is_initial)
    if (spelt := spelt_state(node, scope)) is not None:
        return spelt
    if isinstance(node, Name):
        return scope.lookup(node, Kind.STATE)
    if not isinstance(node, Indexed):
        raise ModelError(names.wrong_form(node.span, "a state"))
    scope = scope.with_covariates(False)
    return member(node, tuple(formula(index, scope) for index in node.indices), scope)


def _is_no_loop_state(node: Node, scope: Scope) -> bool:
    return isinstance(node, Name) and scope.kind_of(node) is not Kind.STATE


def _state_of_system(node: Node, scope: Scope, is_initial: bool) -> Term:
    """Such states have no names of their own, so a set of one stands for its state."""
    from icthmc_dsl.analysis.listings import states_in  # lists hold states

    sole = Sole(states_in([node], scope), scope.namespace.states, is_initial)
    return sole if scope.variables or scope.in_query else int(sole.states(Frame())[0])


def spelt_state(node: Node, scope: Scope) -> int | None:
    """The state of a system whose name is in these quotes."""
    states = scope.namespace.states
    if not (isinstance(node, Name) and "=" in node.text) or scope.symbol(node):
        return None
    if scope.namespace.are_states_numbered and not states:
        raise AlreadyReported
    if not isinstance(states, Valuations):
        return None
    if (found := states.find(node.text)) is None:
        raise ModelError(systems.no_such_state(node.span, node.text, states[0]))
    return found


def member(node: Indexed, indices: tuple[Expression, ...], scope: Scope) -> Term:
    family = scope.lookup(node.name, Kind.FAMILY)
    if len(indices) != family.indices.shape[1]:
        raise ModelError(names.wrong_index_count(node.span, family.name, family.indices.shape[1]))
    return Lookup(family, indices, node.span)


def is_state(node: Node, scope: Scope) -> bool:
    if isinstance(node, Indexed):
        return scope.kind_of(node.name) is not Kind.VARIABLE
    return isinstance(node, Name) and scope.kind_of(node) is Kind.STATE


def is_number_word(node: Node, word: str, scope: Scope) -> bool:
    """Whether this is the language's word. A constant or loop variable of that name hides it."""
    return isinstance(node, Name) and is_word(node, word) and scope.kind_of(node) is not Kind.NUMBER


def _named(name: Name, scope: Scope) -> Expression:
    if scope.reads_parameters and scope.kind_of(name) is Kind.PARAMETER:
        return Variable(name.text)
    if scope.allows_time and is_number_word(name, "time", scope):
        return Variable(TIME)
    if name.text not in NUMBER_WORDS or not is_number_word(name, name.text, scope):
        return scope.lookup(name, Kind.NUMBER)
    if name.text == "infinity":
        raise ModelError(numbers.infinite_value(name.span))
    if name.text == "pi":
        return arithmetic.PI
    return scope.subject_variable(name, FIRST if name.text == "first" else LAST)


def _comparison(node: Comparison, scope: Scope) -> Expression:
    compares_states = set(node.operators) <= {"=", "!="} and is_state(node.operands[0], scope)
    read = state_number if compares_states else as_written
    sides = (
        values.compared_labels(node, scope) or compared_labels(node, scope) or _compared_times(node, scope)
    )
    sides = sides or [read(operand, scope) for operand in node.operands]
    tests = [operation([name], sides[k : k + 2], node.span) for k, name in enumerate(node.operators)]
    return operation(["and"] * (len(tests) - 1), tests, node.span)


def _membership(node: Membership, scope: Scope) -> Expression:
    among = node.among
    if isinstance(among, Range) and not among.step:
        return _comparison(Comparison(node.span, ("<=", "<="), (among.low, node.value, among.high)), scope)
    if not isinstance(among, Members) or not among.entries or any(entry.loop for entry in among.entries):
        raise ModelError(names.wrong_form(among.span, "a range with no step, or values that are written out"))
    tests = [_comparison(Comparison(node.span, ("=",), (node.value, e.value)), scope) for e in among.entries]
    return operation(["or"] * (len(tests) - 1), tests, node.span)


def _compared_times(node: Comparison, scope: Scope) -> list[Expression]:
    from icthmc_dsl.analysis.dates.instants import compared

    return compared(node.operands, scope) if any(is_time(side, scope) for side in node.operands) else []


def state_number(node: Node, scope: Scope) -> Expression:
    """For `if s != t`."""
    term = state(node, scope)
    if isinstance(term, Lookup) and all(isinstance(index, Fraction) for index in term.indices):
        term = int(term.states(Frame())[0])
    if isinstance(term, Sole) and isinstance(node, Name):
        term = int(term.states(Frame())[0])
    if isinstance(term, Lookup | Sole):
        raise ModelError(names.wrong_form(node.span, "a loop variable or a fixed state"))
    return Fraction(term) if isinstance(term, int) else term


def _call(call: Call, scope: Scope) -> Expression:
    name = call.name.text
    if name == "sum":
        from icthmc_dsl.analysis.sums import written_out  # loops hold formulas, and sums hold loops

        return written_out(call, scope)
    if name in UNKNOWNS:
        raise ModelError(polytopes.only_in_constraints(call.span, name))
    if name not in _FUNCTIONS:
        return _declared_call(call, scope)
    if call.loop:
        raise ModelError(names.wrong_form(call.loop.span, "a plain argument"))
    count = _ARGUMENT_COUNTS.get(name)
    if count and len(call.arguments) != count:
        raise ModelError(numbers.wrong_argument_count(call.span, name, count))
    operands = [as_written(argument, scope) for argument in call.arguments]
    return operation([name] * (1 if count else len(operands) - 1), operands, call.span)


def _declared_call(call: Call, scope: Scope) -> Expression:
    namespace = scope.namespace
    lookups = [name for name, symbol in namespace.symbols.items() if symbol.kind is Kind.LOOKUP]
    if call.name.text not in (*lookups, *namespace.faulty):
        if is_fit(call):
            raise ModelError(fit_language.misplaced(call.span))
        raise ModelError(numbers.unknown_function(call.name.span, call.name.text, (*_FUNCTIONS, *lookups)))
    from icthmc_dsl.analysis.lookups import looked_up  # its arguments are formulas

    return looked_up(call, scope)
