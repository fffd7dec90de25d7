"""Gathers the clauses on rates, parameters and the initial distribution, and numbers their unknowns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis.rates.clauses import constraint_clauses, initial_clauses, rate_clauses
from icthmc_dsl.analysis.rates.linear import Keys
from icthmc_dsl.analysis.rates.nonlinear import formula_ties, with_ranges
from icthmc_dsl.analysis.rates.parameters import parameter_clauses
from icthmc_dsl.analysis.rates.recovery import Recovery
from icthmc_dsl.analysis.rates.spread import widened
from icthmc_dsl.analysis.repeats import repeats
from icthmc_dsl.analysis.scope import Namespace
from icthmc_dsl.analysis.systems.firings import firing_clauses, start_clauses
from icthmc_dsl.diagnostics import Span, has_errors
from icthmc_dsl.diagnostics.catalogue import chain
from icthmc_dsl.model.arrays import Ints, distinct, ranges
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.formulas.expression import Variable
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.joint import CONSTANT, Clause, Joint, Projection, Role, Term
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Call, Node
from icthmc_dsl.syntax.traversal import nodes_in


@dataclass(frozen=True)
class Statements:
    parameters: Sequence[st.Param]
    rates: Sequence[st.Rate]
    initial: Sequence[st.Initial]
    constraints: Sequence[st.Constraint]
    broken: Sequence[st.Broken]
    spread: Fraction = Fraction(0)  # in per cent
    has_other_start: bool = False  # than a system's own, or the lines here


class _OwnStart(Node):
    """Stands for the `initial` lines that an array, or the start of a system's variables, saves."""


_FIRST = np.zeros(1, dtype=np.int64)
_Stated = Sequence[tuple[Node | None, list[Clause] | None]]  # each statement's clauses; None after a mistake


def project(statements: Statements, given: Chain | None, namespace: Namespace) -> Projection:
    """Notes the mistakes. A wrong number stops a projection, so a second looks for others without it."""
    parameters = parameter_clauses(statements.parameters, namespace)
    stated = _stated(statements, given, namespace)
    projection = _projected(_joint(parameters, stated, namespace))
    namespace.diagnostics += projection.diagnostics
    if (wrong := projection.wrong_statements) and wrong.isdisjoint(clause.span for clause in parameters):
        stated = [(s, None if s and s.span in wrong else group) for s, group in stated]
        namespace.diagnostics += _projected(_joint(parameters, stated, namespace)).diagnostics
    return projection


def _projected(joint: Joint) -> Projection:
    joint, mistakes = with_ranges(joint, joint)
    projection = Projection(joint)
    if mistakes:  # the projection had no true ends for those formulas
        projection.diagnostics = mistakes
    elif not has_errors(projection.diagnostics):
        warned = {found.span for found in projection.diagnostics}
        ties = formula_ties(joint, projection.lower < projection.upper)
        projection.diagnostics += [found for found in ties if found.span not in warned]
    return projection


def _stated(statements: Statements, given: Chain | None, namespace: Namespace) -> _Stated:
    stated: list[tuple[Node | None, list[Clause] | None]] = []
    count = 0
    for statement in statements.rates:
        stated.append((statement, namespace.attempt(rate_clauses, statement, count, namespace)))
        count += sum(clause.subjects.size for clause in stated[-1][1] or ())
    stated += [(None, [_from_matrices(given.rates, 0, Keys.of(namespace))])] if given else []
    if space := namespace.space:
        stated += [
            (Node(parts[0].span), namespace.attempt(firing_clauses, transition, space, namespace))
            for transition, parts in enumerate(space.parts)
        ]
    if statements.spread:
        stated = [(s, g and namespace.attempt(_widened, g, statements.spread)) for s, g in stated]
    stated += [(s, namespace.attempt(initial_clauses, s, namespace)) for s in statements.initial]
    stated += [(s, namespace.attempt(constraint_clauses, s, namespace)) for s in statements.constraints]
    if given and given.initial:
        clause = _from_matrices(given.initial, len(given.states), Keys.of(namespace))
        stated.append((_OwnStart(clause.span), [clause]))
    if space and not statements.has_other_start and not _speaks_of_the_start(statements):
        start = start_clauses(space, bool(statements.spread), namespace)
        stated += [(_OwnStart(clause.span), [clause]) for clause in start]
    return [*stated, *((statement, None) for statement in statements.broken)]


def _widened(clauses: Sequence[Clause], percent: Fraction) -> list[Clause]:
    return [widened(clause, percent) for clause in clauses]


def _speaks_of_the_start(statements: Statements) -> bool:
    calls = (node for node in nodes_in(statements.constraints) if isinstance(node, Call))
    return bool(statements.initial) or any(call.name.text == "initial" for call in calls)


def _joint(parameters: Sequence[Clause], stated: _Stated, namespace: Namespace) -> Joint:
    """Where a mistake leaves part of the story untold, only the plain clauses of that part are kept."""
    keys = Keys.of(namespace)
    recovery = Recovery(namespace)
    for statement, group in stated:
        if statement and group is None:
            recovery.add_statement(statement)
    unique = [group for _, group in stated if group and not (group[0].is_relation or group[0].cause)]
    _check_repeats(unique, recovery, namespace)
    on_initial = {s.span for s, group in stated if s and group and _is_on_initial(s, group, keys)}
    kept = recovery.checkable([group for _, group in stated if group])
    start = [clause for clause in kept if clause.span in on_initial]
    if start and not recovery.is_initial_incomplete:
        start.append(_total(start, any(isinstance(s, st.Initial | _OwnStart) for s, _ in stated), keys))
    rates = [clause for clause in kept if clause.span not in on_initial]
    return _numbered([*parameters, *rates, *start], keys, namespace)


def _is_on_initial(statement: Node, clauses: Sequence[Clause], keys: Keys) -> bool:
    if isinstance(statement, st.Constraint):
        return bool((_named(clauses) >= keys.initial(_FIRST)).any())
    return isinstance(statement, st.Initial | _OwnStart)


def _from_matrices(rows: Rows, first_row: int, keys: Keys) -> Clause:
    frame = Frame(len(rows.target), {"lower": rows.lower, "upper": rows.upper})
    forms = tuple((Term.of(Variable(name), frame),) for name in frame.values)
    span = Span("<initial>" if first_row else "<matrices>")
    return Clause(Role.BOUNDS, span, span, keys.edge(first_row + rows.source, rows.target)[:, None], forms)


def _check_repeats(groups: Sequence[list[Clause]], recovery: Recovery, namespace: Namespace) -> None:
    states = namespace.states
    for later, earlier, key in repeats([np.concatenate([c.subjects.ravel() for c in g]) for g in groups]):
        (source,), (target,) = Keys.of(namespace).ends(np.array([key]))
        what = f"the rate `{states[source]} -> " if source < len(states) else "`initial "
        namespace.diagnostics.append(
            chain.stated_twice(groups[later][0].span, f"{what}{states[target]}`", groups[earlier][0].span)
        )
        for clause in groups[later]:
            recovery.add_keys(clause.subjects.ravel())


def _terms(clauses: Sequence[Clause]) -> Iterator[Term]:
    return (term for clause in clauses if clause.is_relation for term in clause.forms[0])


def _named(clauses: Sequence[Clause]) -> Ints:
    return np.concatenate([np.arange(0), *(term.unknowns for term in _terms(clauses))])


def _total(clauses: Sequence[Clause], has_initial_lines: bool, keys: Keys) -> Clause:
    """With constraints alone, every state may have some probability."""
    named = np.concatenate([_named(clauses), *(clause.subjects.ravel() for clause in clauses)])
    named = (
        distinct(named[named >= keys.initial(_FIRST)])
        if has_initial_lines
        else keys.initial(np.arange(keys.states))
    )
    term = Term(np.zeros_like(named), named, Fraction(1), Frame(len(named)))
    return Clause(Role.TOTAL, clauses[0].span, clauses[0].span, np.zeros((1, 0), dtype=np.int64), ((term,),))


def _numbered(clauses: Sequence[Clause], keys: Keys, namespace: Namespace) -> Joint:
    """Unknowns come in the order of their statements, and then those that only constraints name."""
    stated = np.concatenate([np.arange(0), *(clause.subjects.ravel() for clause in clauses)])
    named = distinct(_named(clauses))
    # A system has only the edges that its transitions give.
    named = named[named >= (keys.initial(_FIRST) if namespace.space else keys.parameters)]
    # Most models relate nothing but the initial probabilities, so their many edges need no sorting.
    is_on_rates = any(clause.is_relation and clause.role is not Role.TOTAL for clause in clauses)
    order = np.flatnonzero(stated >= (0 if is_on_rates else keys.initial(_FIRST)))
    further = named[~np.isin(named, distinct(stated[order]), assume_unique=True)]
    listed = np.concatenate([stated, further]) if len(further) else stated
    order = np.append(order, np.arange(len(stated), len(listed)))
    order = order[np.argsort(listed[order], kind="stable")]
    ascending = listed[order]
    source, target = keys.ends(listed)

    def relation(term: Term) -> Term:
        """A rate becomes the edges between its states, and an exit those that leave its state."""
        if (term.unknowns == CONSTANT).all():
            return term
        is_exit = bool((term.unknowns < 0).any())
        least = keys.edge(keys.exit(term.unknowns), _FIRST) if is_exit else term.unknowns
        first, end = (ascending.searchsorted(least + k) for k in (0, keys.states if is_exit else 1))
        entries = np.arange(len(first)).repeat(end - first)
        unknowns = order[ranges(first, end - first)]
        if is_exit:
            leaves = source[unknowns] != target[unknowns]
            entries, unknowns = entries[leaves], unknowns[leaves]
        frame = term.frame.take(entries)
        return replace(term, rows=term.rows[entries], unknowns=unknowns, frame=frame, is_exit=is_exit)

    numbered = []
    first = 0
    for clause in clauses:
        subjects = first + np.arange(clause.subjects.size).reshape(clause.subjects.shape)
        forms = (tuple(map(relation, clause.forms[0])),) if clause.is_relation else clause.forms
        numbered.append(replace(clause, subjects=subjects, forms=forms))
        first += subjects.size
    return Joint(namespace.states, namespace.parameters, source, target, tuple(numbered))
