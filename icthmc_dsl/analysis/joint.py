"""Gathers the clauses on rates, parameters and the initial distribution, and numbers their unknowns."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis.clauses import constraint_clauses, initial_clauses, rate_clauses
from icthmc_dsl.analysis.linear import Keys
from icthmc_dsl.analysis.parameters import parameter_clauses
from icthmc_dsl.analysis.repeats import repeats
from icthmc_dsl.analysis.scope import Namespace
from icthmc_dsl.diagnostics import Diagnostic, Span
from icthmc_dsl.diagnostics.catalogue import chain
from icthmc_dsl.model.arrays import Ints, ranges
from icthmc_dsl.model.expression import Variable
from icthmc_dsl.model.joint import CONSTANT, Clause, Joint, Role, Term
from icthmc_dsl.model.loops import Frame
from icthmc_dsl.model.rows import Rows
from icthmc_dsl.syntax import statements as st


@dataclass(frozen=True)
class Statements:
    parameters: Sequence[st.Param]
    rates: Sequence[st.Rate]
    initial: Sequence[st.Initial]
    constraints: Sequence[st.Constraint]
    broken: Collection[str]  # the keywords of those that could not be read


def joint_set(statements: Statements, given: Rows | None, namespace: Namespace) -> Joint:
    """Where a mistake leaves part of the story untold, only the plain clauses of that part are kept."""
    parameters = parameter_clauses(statements.parameters, namespace)
    keys, rates, count = Keys.of(namespace), [], 0
    for statement in statements.rates:
        rates.append(namespace.attempt(rate_clauses, statement, count, namespace))
        count += sum(clause.subjects.size for clause in rates[-1] or ())
    rates += [[_from_matrices(given, keys)]] if given else []
    initial = [namespace.attempt(initial_clauses, s, namespace) for s in statements.initial]
    constraints = [namespace.attempt(constraint_clauses, s, namespace) for s in statements.constraints]
    is_whole = namespace.has_all_states and all(constraints) and len(parameters) == len(statements.parameters)
    is_whole &= not {"", "constraint", "param"}.intersection(statements.broken)
    on_rates: list[list[Clause]] = []
    on_initial: list[list[Clause]] = []
    for group in filter(None, constraints):
        (on_initial if (_named(group) >= keys.initial(_FIRST)).any() else on_rates).append(group)
    clauses = [*parameters, *_kept(rates, on_rates, is_whole and "rate" not in statements.broken, namespace)]
    start = _kept(initial, on_initial, is_whole and "initial" not in statements.broken, namespace)
    if (
        start
        and is_whole
        and all(initial)
        and "initial" not in statements.broken
        and not _twice(initial, namespace)
    ):
        start.append(_total(start, bool(initial), keys))
    return _numbered([*clauses, *start], keys, namespace)


_FIRST = np.zeros(1, dtype=np.int64)
_Groups = Sequence[list[Clause] | None]  # the clauses of each statement; None after a mistake


def _from_matrices(rows: Rows, keys: Keys) -> Clause:
    frame = Frame(len(rows.target), {"lower": rows.lower, "upper": rows.upper})
    forms = tuple((Term.of(Variable(name), frame),) for name in frame.values)
    span = Span("<matrices>")
    return Clause(Role.BOUNDS, span, span, keys.edge(rows.source, rows.target)[:, None], forms)


def _kept(definitions: _Groups, constraints: _Groups, is_whole: bool, namespace: Namespace) -> list[Clause]:
    twice = _twice(definitions, namespace)
    namespace.diagnostics += twice
    clauses = [clause for group in (*definitions, *constraints) for clause in group or ()]
    return clauses if is_whole and all(definitions) and not twice else [c for c in clauses if c.is_plain]


def _twice(definitions: _Groups, namespace: Namespace) -> list[Diagnostic]:
    groups, states, found = [group for group in definitions if group], namespace.states, []
    for later, earlier, key in repeats([np.concatenate([c.subjects.ravel() for c in g]) for g in groups]):
        (source,), (target,) = Keys.of(namespace).ends(np.array([key]))
        what = f"the rate `{states[source]} -> " if source < len(states) else "`initial "
        found.append(
            chain.stated_twice(groups[later][0].span, f"{what}{states[target]}`", groups[earlier][0].span)
        )
    return found


def _terms(clauses: Sequence[Clause]) -> Iterator[Term]:
    return (term for clause in clauses if clause.is_relation for term in clause.forms[0])


def _named(clauses: Sequence[Clause]) -> Ints:
    return np.concatenate([np.arange(0), *(term.unknowns for term in _terms(clauses))])


def _total(clauses: Sequence[Clause], has_initial_lines: bool, keys: Keys) -> Clause:
    """With constraints alone, every state may have some probability."""
    named = np.concatenate([_named(clauses), *(clause.subjects.ravel() for clause in clauses)])
    named = (
        np.unique(named[named >= keys.initial(_FIRST)])
        if has_initial_lines
        else keys.initial(np.arange(keys.states))
    )
    term = Term(np.zeros_like(named), named, Fraction(1), Frame(len(named)))
    return Clause(Role.TOTAL, clauses[0].span, clauses[0].span, np.zeros((1, 0), dtype=np.int64), ((term,),))


def _numbered(clauses: Sequence[Clause], keys: Keys, namespace: Namespace) -> Joint:
    """Unknowns come in the order of their statements, and then those that only constraints name."""
    stated = np.concatenate([np.arange(0), *(clause.subjects.ravel() for clause in clauses)])
    named = np.unique(_named(clauses))
    listed = np.concatenate([stated, named[(named >= keys.parameters) & ~np.isin(named, stated)]])
    order = np.argsort(listed, kind="stable")
    ascending = listed[order]

    def relation(term: Term) -> Term:
        """An exit becomes the edges of its row."""
        if (term.unknowns == CONSTANT).all():
            return term
        if (term.unknowns >= 0).all():
            return replace(term, unknowns=order[ascending.searchsorted(term.unknowns)])
        first, end = (ascending.searchsorted(keys.edge(keys.exit(term.unknowns) + k, _FIRST)) for k in (0, 1))
        entries = np.arange(len(first)).repeat(end - first)
        unknowns = order[ranges(first, end - first)]
        frame = term.frame.take(entries)
        return replace(term, rows=term.rows[entries], unknowns=unknowns, frame=frame, is_exit=True)

    numbered, first = [], 0
    for clause in clauses:
        subjects = first + np.arange(clause.subjects.size).reshape(clause.subjects.shape)
        forms = (tuple(map(relation, clause.forms[0])),) if clause.is_relation else clause.forms
        numbered.append(replace(clause, subjects=subjects, forms=forms))
        first += subjects.size
    return Joint(namespace.states, namespace.parameters, *keys.ends(listed), tuple(numbered))
