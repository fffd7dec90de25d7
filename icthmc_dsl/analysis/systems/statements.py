"""`variable` and `transition` statements, with their loops written out, as a system."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from icthmc_dsl.analysis.covariates import declared_labels
from icthmc_dsl.analysis.formulas import constant, formula
from icthmc_dsl.analysis.listings import iterations
from icthmc_dsl.analysis.rates.clauses import written_in
from icthmc_dsl.analysis.scope import AlreadyReported, Kind, Namespace, Scope
from icthmc_dsl.analysis.states import members_of, name_of
from icthmc_dsl.analysis.systems.values import family_of, read, value_for
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import chain, names, systems
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.chain.states import indexed_name
from icthmc_dsl.model.formulas.arithmetic import meant_by
from icthmc_dsl.model.formulas.expression import Expression, Variable, operate, simplify
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.system import StateVariable, Transition, Update
from icthmc_dsl.model.system.conditions import may_be_nonzero, resolved
from icthmc_dsl.model.system.system import LARGEST_VALUE
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.traversal import words_in


@dataclass(frozen=True, eq=False)
class WrittenRate:
    """A transition's rate, which becomes a clause once its firings are known."""

    amount: st.Amount
    scope: Scope


def each_iteration(loop: ex.Loop | None, scope: Scope) -> Iterator[Scope]:
    """A scope for each, in which the loop's variables are constants."""
    frame, inner = iterations(loop, scope)
    if frame.size > systems.MOST_WRITTEN_OUT:
        assert loop
        raise ModelError(systems.too_long_a_loop(loop.span))
    for iteration in range(frame.size):
        fixed = {
            name: replace(symbol, value=int(value) if symbol.kind is Kind.STATE else meant_by(float(value)))
            for name, column in frame.values.items()
            for symbol, value in [(inner.variables[name], column[iteration])]
        }
        yield replace(inner, variables={**inner.variables, **fixed})


def declare_variables(statements: Sequence[st.Variable], namespace: Namespace) -> dict[str, bool]:
    """Enters those without mistakes in the namespace. For each, in order, whether it has a start."""
    has_start: dict[str, bool] = {}
    for statement in statements:
        family = name_of(statement.name).text
        members = namespace.attempt(_variables, statement, namespace)
        if members is None:
            namespace.faulty.add(family)
        elif members:
            namespace.variables[family] = namespace.variables.get(family, ()) + members
            has_start |= {each.name: statement.start is not None for each in members}
    for family in namespace.faulty & namespace.variables.keys():
        del namespace.variables[family]
    return has_start


def _variables(statement: st.Variable, namespace: Namespace) -> tuple[StateVariable, ...]:
    family = name_of(statement.name)
    if family.text in namespace.faulty:
        raise AlreadyReported
    if family.text == "state":
        raise ModelError(names.reserved_name(family.span, family.text, "data"))
    if statement.loop and isinstance(statement.name, ex.Name):
        raise ModelError(names.wrong_form(family.span, f"a name with an index, such as `{family.text}[i]`"))
    earlier = {each.name: each for each in namespace.variables.get(family.text, ())}
    found = []
    for scope in each_iteration(statement.loop, Scope(namespace)):
        for name in _names(statement.name, scope):
            variable = _variable(name, statement, scope)
            if (rival := earlier.setdefault(name, variable)) is not variable:
                raise ModelError(names.duplicate_name(statement.name.span, name, rival.span))
            if variable.labels != next(iter(earlier.values())).labels:
                cause = "are not the labels of the rest of its family"
                raise ModelError(systems.wrong_values(statement.values.span, name, cause))
            found.append(variable)
    return tuple(found)


def _names(node: ex.Name | ex.Indexed, scope: Scope) -> list[str]:
    """`pump[1..3]` gives three."""
    if isinstance(node, ex.Name):
        return [node.text]
    indices = members_of(node, Frame(), scope)[1]
    if len(indices) > systems.MOST_WRITTEN_OUT:
        raise ModelError(systems.too_long_a_loop(node.span))
    return [indexed_name(node.name.text, each) for each in indices.tolist()]


def _variable(name: str, statement: st.Variable, scope: Scope) -> StateVariable:
    low, high, labels = _values(name, statement.values, scope)
    variable = StateVariable(name, low, high, low, statement.name.span, labels)
    if not statement.start:
        return variable
    start = simplify(value_for(variable, statement.start, scope))
    assert isinstance(start, Fraction)
    if start.denominator != 1 or not low <= start <= high:
        ends = [str(low), str(high)]
        raise ModelError(systems.not_a_value(statement.start.span, name, number(start), ends, False))
    return replace(variable, start=int(start))


def _values(name: str, node: ex.Range | ex.Members, scope: Scope) -> tuple[int, int, tuple[str, ...]]:
    if isinstance(node, ex.Range):
        low, high = constant(node.low, scope), constant(node.high, scope)
        has_gaps = bool(node.step and constant(node.step, scope) != 1)
    else:
        listed = declared_labels(node)
        if len(labels := tuple(each for each in listed if isinstance(each, str))) == len(listed):
            _check_labels(name, node, scope)
            return 0, len(labels) - 1, labels
        if labels:
            raise ModelError(systems.wrong_values(node.span, name, "mix numbers and labels"))
        low, high = Fraction(min(listed)), Fraction(max(listed))
        has_gaps = sorted(listed) != [low + step for step in range(len(listed))]
    faults = {
        "are not whole numbers": low.denominator != 1 or high.denominator != 1,
        "have gaps": has_gaps,
        f"run backwards, from {number(low)} to {number(high)}": low > high,
        "are too large to count exactly": max(-low, high) > LARGEST_VALUE,
    }
    for cause in (cause for cause, holds in faults.items() if holds):
        raise ModelError(systems.wrong_values(node.span, name, cause))
    return int(low), int(high), ()


def _check_labels(name: str, node: ex.Members, scope: Scope) -> None:
    for label in (entry.value for entry in node.entries if isinstance(entry.value, ex.Name)):
        if not label.is_quoted and scope.kind_of(label) in (Kind.NUMBER, Kind.VARIABLE):
            raise ModelError(systems.label_or_name(label.span, label.text, "numbers, a range such as `0..N`"))
        if not label.text.strip() or not set(label.text).isdisjoint(",={}[]"):
            cause = "must be able to stand in a state's name: not empty, and without `,`, `=` or brackets"
            raise ModelError(systems.wrong_values(label.span, name, cause))


def transitions(statements: Sequence[st.Transition], namespace: Namespace) -> list[Transition] | None:
    """None after a mistake."""
    seen: dict[str, Span] = {}
    groups = [namespace.attempt(_transitions, statement, seen, namespace) for statement in statements]
    return None if None in groups else [each for group in groups for each in group or ()]


def _transitions(statement: st.Transition, seen: dict[str, Span], namespace: Namespace) -> list[Transition]:
    found = []
    span = statement.name.span
    for outer in each_iteration(statement.loop, Scope(namespace)):
        written = _names(statement.name, outer)
        if len(written) != 1:
            raise ModelError(names.wrong_form(span, "a name with one value for each index, and a loop"))
        if seen.setdefault(written[0], span) is not span:
            raise ModelError(names.duplicate_name(span, written[0], seen[written[0]]))
        scope = outer.in_a_state(words_in([statement]))
        guard = formula(statement.guard, scope) if statement.guard else Fraction(1)
        if guard == 0:  # as with `i < N and ...`, after which `pump[i + 1]` need not exist
            found.append(Transition(written[0], statement.span, guard, ()))
            continue
        updates = tuple(update_of(*each) for each in assignments(statement.updates, scope))
        rate = WrittenRate(statement.amount, outer.in_a_state(words_in([statement.amount])).of_a_rate())
        found.append(Transition(written[0], statement.span, guard, updates, rate, _has_rate(rate)))
    return found


def assignments(rows: Sequence[ex.Row], scope: Scope) -> list[tuple[StateVariable, ex.Node, Scope]]:
    """Each variable that the braces change, with its new value."""
    found: dict[str, tuple[StateVariable, ex.Node, Scope]] = {}
    for row in rows:
        for inner, key in ((inner, key) for inner in each_iteration(row.loop, scope) for key in row.keys):
            for variable in _assigned(key, inner):
                if variable.name in found:
                    what = f"the new value of `{variable.name}`"
                    raise ModelError(chain.stated_twice(row.span, what, found[variable.name][1].span))
                found[variable.name] = (variable, row.value, inner)
    return list(found.values())


def _assigned(key: ex.Node, scope: Scope) -> list[StateVariable]:
    if not isinstance(key, ex.Name | ex.Indexed):
        raise ModelError(names.wrong_form(key.span, "a variable"))
    if not (family := {each.name: each for each in family_of(key, scope)}):
        scope.lookup(name_of(key), Kind.VARIABLE)
        raise AlreadyReported
    if isinstance(key, ex.Indexed) and any(isinstance(index, ex.Range) for index in key.indices):
        written = _names(key, Scope(scope.namespace, scope.looped))
        for name in (name for name in written if name not in family):
            raise ModelError(systems.no_such_variable(key.span, name, next(iter(family)), [*family][-1]))
        return [family[name] for name in written]
    variable = resolved(read(key, scope))
    assert isinstance(variable, Variable)
    return [family[variable.name]]


def update_of(variable: StateVariable, node: ex.Node, scope: Scope) -> Update:
    if not variable.labels and isinstance(node, ex.Unary) and node.operator == "+":
        raise ModelError(systems.signed_update(node.span, variable.name))
    return Update(variable.name, resolved(simplify(value_for(variable, node, scope))), node.span)


def _has_rate(rate: WrittenRate) -> Expression:
    amount, scope = rate.amount, replace(rate.scope, reads_parameters=True)
    if isinstance(amount, st.Hull) and amount.loop:
        return Fraction(1)
    parts = [amount.centre] if isinstance(amount, st.Margin) and amount.is_percent else written_in(amount)
    known = {each.name for family in scope.namespace.variables.values() for each in family}
    tests = [may_be_nonzero(formula(part, scope), known, part.span) for part in parts]
    tests = [operate(["!="], [test, Fraction(0)], amount.span) for test in tests]
    return simplify(operate(["or"] * (len(tests) - 1), tests, amount.span))
