"""Queries, checked as far as they can be without the data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from icthmc_dsl.analysis.arms import arms_of
from icthmc_dsl.analysis.compounds import has_question, term_of
from icthmc_dsl.analysis.decisions import decision
from icthmc_dsl.analysis.formulas import formula, is_number_word, state
from icthmc_dsl.analysis.listings import loop
from icthmc_dsl.analysis.query_parts import OF_ROWS, no_rows, time_or_infinity
from icthmc_dsl.analysis.replacements import Replacing, with_label_loops
from icthmc_dsl.analysis.scope import AlreadyReported, Kind, Namespace, Scope
from icthmc_dsl.analysis.tipping import without_tipping
from icthmc_dsl.diagnostics import Diagnostic, ModelError, has_errors
from icthmc_dsl.diagnostics.catalogue import chain, comparisons, horizons, names, warnings
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.formulas.loops import Loop, Range
from icthmc_dsl.model.queries.combination import Part
from icthmc_dsl.model.queries.compound import AnyQuery, Compound, Term, cases_of_parts, is_of_cohort
from icthmc_dsl.model.queries.query import Amount, Query
from icthmc_dsl.model.queries.times import Time
from icthmc_dsl.model.queries.tipping import Tipping
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Infix, Name, Node
from icthmc_dsl.syntax.traversal import children, nodes_in, words_in

_RESULT_COLUMNS = (
    *("subject", "query", "lower", "upper", "error", "status"),
    *("answer", "estimate", "ci_lower", "ci_upper", "attained_lower", "attained_upper"),
)


def query(request: qu.Request, name: str, namespace: Namespace) -> AnyQuery:
    is_tipping = isinstance(request.formula, qu.Tipping)
    request = without_tipping(request)
    _check_variables(request)
    if not has_question(request.formula):
        raise ModelError(comparisons.no_question(request.formula.span))
    _check_hiding(request, namespace)
    written, labelled = with_label_loops(request, namespace)
    lowered, scope = loop(written, Scope(namespace, in_query=True, knows_subject=True))
    questions: list[qu.Question] = []
    term = term_of(request.formula, scope, questions)
    replacings = [Replacing.of(each, scope) for each in questions]
    parts = [_part(each, name, request, lowered, labelled) for each in replacings]
    _check_bearing(replacings, parts)
    threshold = _threshold(request, scope)
    uses_rows = bool(scope.mentioned & OF_ROWS)
    parts = [replace(part, uses_rows=uses_rows) for part in parts]
    by = _grouping(request, term, scope)
    if not uses_rows:
        cases = cases_of_parts(parts, no_rows(namespace))  # for their mistakes, which no data could mend
        if request.loop and not len(cases[0].subject):
            namespace.diagnostics.append(warnings.empty_loop(request.loop.span, name))
    namespace.diagnostics += _lone_values(lowered)
    if isinstance(term, Part) and not is_tipping:
        return replace(parts[0], threshold=threshold)
    for question in questions:
        if isinstance(question, qu.Likeliest):
            raise ModelError(comparisons.likeliest_in_formula(question.span))
    kind = Tipping if is_tipping else Compound
    return kind(name, request.span, tuple(parts), term, threshold, _has_aggregate(request), by)


def _lone_values(lowered: Loop) -> Iterator[Diagnostic]:
    for binding in lowered.bindings:
        match binding.domain:
            case Range(low=Fraction() as low, high=Fraction() as high, step=1) if low < high < low + 1:
                yield warnings.lone_value(binding.domain.span, float(low))


def _part(
    replacing: Replacing, name: str, request: qu.Request, lowered: Loop, labelled: dict[str, Covariate]
) -> Query:
    premises, scope = replacing.question.given, replacing.scope
    question = replacing.asked()
    given = _knowledge(premises)
    question = replace(question, has_open_beginning=_leaves_beginning_open(replacing.question))
    return Query(
        name,
        request.span,
        scope.namespace.states,
        question,
        _until(given, replacing.outer),  # it decides when the new values begin, so it has the old ones
        state(given.state, scope) if isinstance(given, qu.FromState) else -1,
        lowered,
        uses_rows=True,
        dates=scope.dates,
        decisions=tuple(decision(each, scope) for each in premises if isinstance(each, qu.Do)),
        replacements=replacing.replacements(question, labelled),
        label_variables={variable: covariate.spellings for variable, covariate in labelled.items()},
        arms=arms_of(replacing.question, request),
        is_averaged=_is_averaged(replacing.question, request),
        counts_from_last=any(
            _adds_to_last(node, scope) for node in nodes_in([replacing.question, request.loop])
        ),
    )


def _adds_to_last(node: Node, scope: Scope) -> bool:
    is_sum = isinstance(node, Infix) and "+" in node.operators
    return is_sum and any(is_number_word(each, "last", scope) for each in children(node))


def _is_averaged(question: qu.Question, request: qu.Request) -> bool:
    aggregates = (node for node in nodes_in([request.formula]) if isinstance(node, qu.Aggregate))
    return any(node is question for node in nodes_in(each for each in aggregates if each.word == "mean"))


def _leaves_beginning_open(question: qu.Question) -> bool:
    return any(
        isinstance(node, qu.TimeUntil | qu.TotalUntil) and not node.after for node in nodes_in([question])
    )


def _check_bearing(replacings: Sequence[Replacing], parts: Sequence[Query]) -> None:
    """A name need not bear on every part: a treatment may change the costs alone."""
    pairs = list(zip(replacings, parts, strict=True))
    for name, premise in (item for each in replacings for item in each.premises.items()):
        if not any(name in each.premises and each.bears(name, part.asked) for each, part in pairs):
            if has_errors(replacings[0].outer.namespace.diagnostics):
                raise AlreadyReported  # its use may be on a line with a mistake
            raise ModelError(comparisons.changes_nothing(premise.span, name))


def _has_aggregate(request: qu.Request) -> bool:
    return any(isinstance(node, qu.Aggregate) for node in nodes_in([request.formula]))


def _grouping(request: qu.Request, term: Term, scope: Scope) -> tuple[Covariate, ...]:
    if not _has_aggregate(request):
        for name in request.by:
            raise ModelError(comparisons.by_without_aggregate(name.span, name.text))
        return ()
    for node in nodes_in([request.loop, request.threshold if is_of_cohort(term) else None]):
        if (
            isinstance(node, Name)
            and node.text in ("first", "last", "observations")
            and not scope.symbol(node)
        ):
            raise ModelError(comparisons.own_times(node.span, node.text))
    columns = {name: symbol.span for name, symbol in scope.variables.items()}
    for name in request.by:
        if name.text not in scope.namespace.covariates:
            raise ModelError(comparisons.by_no_covariate(name.span, name.text))
        if name.text in _RESULT_COLUMNS:
            raise ModelError(names.reserved_name(name.span, name.text, "results"))
        if columns.setdefault(name.text, name.span) is not name.span:
            raise ModelError(names.duplicate_name(name.span, name.text, columns[name.text]))
    return tuple(replace(scope.namespace.covariates[name.text], span=name.span) for name in request.by)


def _check_variables(request: qu.Request) -> None:
    for binding in request.loop.bindings if request.loop else ():
        if binding.variable.text in _RESULT_COLUMNS:
            raise ModelError(names.reserved_name(binding.variable.span, binding.variable.text, "results"))


def _check_hiding(request: qu.Request, namespace: Namespace) -> None:
    """`for dose in ...` leaves the model's `dose` alone. If no part uses the loop's, that is not meant."""
    bindings = request.loop.bindings if request.loop else ()
    declared = {id(binding.variable) for binding in bindings}
    parts = [node for node in nodes_in([request.formula]) if isinstance(node, qu.Question)]
    nodes = nodes_in([*parts, request.loop])
    used = {node.text for node in nodes if isinstance(node, Name) and id(node) not in declared}
    for name in (binding.variable for binding in bindings if binding.variable.text not in used):
        symbol = namespace.symbols.get(name.text)
        if symbol and symbol.kind in (Kind.NUMBER, Kind.PARAMETER) and _is_in_model(name.text, namespace):
            raise ModelError(comparisons.loop_changes_nothing(name.span, name.text))


def _is_in_model(word: str, namespace: Namespace) -> bool:
    """Whether more than queries use it."""
    rest = (each for each in namespace.statements if not isinstance(each, st.Query))
    return word in words_in(each.value if isinstance(each, st.Const) else each for each in rest)


def _threshold(request: qu.Request, scope: Scope) -> tuple[str, Amount] | None:
    if not (threshold := request.threshold):
        return None
    if isinstance(request.formula, qu.Likeliest):
        raise ModelError(horizons.likeliest_compared(threshold.span))
    if threshold.operator not in ("<", "<=", ">=", ">"):
        raise ModelError(horizons.verdict_on_equality(threshold.span, threshold.operator))
    value = (
        math.inf if is_number_word(threshold.value, "infinity", scope) else formula(threshold.value, scope)
    )
    return threshold.operator, Amount(value, threshold.value.span)


def _knowledge(given: qu.Given) -> qu.Premise | None:
    """The one premise that says what is known of the subject."""
    found = [premise for premise in given if not isinstance(premise, qu.Do | qu.With)]
    if len(found) > 1:
        raise ModelError(chain.stated_twice(found[1].span, "what the query knows", found[0].span))
    return found[0] if found else None


def _until(given: qu.Premise | None, scope: Scope) -> Time | float:
    if isinstance(given, qu.DataUntil):
        return time_or_infinity(given.time, scope)
    return -math.inf if isinstance(given, qu.NoData | qu.FromState) else math.inf
