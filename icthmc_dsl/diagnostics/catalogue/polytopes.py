"""Mistakes in constraints, parameters and hulls, and in rates that follow covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from icthmc_dsl.diagnostics import Diagnostic, Span, error, warning
from icthmc_dsl.diagnostics.catalogue.wording import listing, number

MOST_TIED = 200
MOST_EXPANDED_TERMS = 20_000
HIGHEST_DEGREE = 20
MOST_SUMMED = 100_000
MOST_REGIME_RATES = 20_000_000
MOST_VERTICES = 1000  # of a row that follows time: the engine weighs each in every step


def not_linear(span: Span) -> Diagnostic:
    message = "this term is not linear in the rates, parameters and initial probabilities"
    hint = "multiply each only by known numbers; write a ratio `x / y <= 2` as `x <= 2 * y`"
    return error("not-linear", span, message, hint)


def too_large_to_expand(span: Span) -> Diagnostic:
    limit = f"degree {HIGHEST_DEGREE} or {MOST_EXPANDED_TERMS:,} terms"
    message = f"this term is not linear, and expanding it would pass the limit of {limit}"
    return error("not-linear", span, message, "write it as a sum of known multiples of the unknowns")


def strict_constraint(span: Span, operator: str) -> Diagnostic:
    message = f"a constraint cannot use `{operator}`, since a set of rates includes its boundary"
    return error("strict-constraint", span, message, "use `<=`, `=` or `>=`")


def nothing_constrained(span: Span) -> Diagnostic:
    message = "this constraint names no rate, parameter or initial probability"
    return error("nothing-constrained", span, message, "name one, as in `rate(a -> b)`, or remove the line")


def mixed_constraint(span: Span) -> Diagnostic:
    message = "one constraint cannot name both rates and initial probabilities"
    return error("mixed-constraint", span, message, "write a constraint for each")


def only_in_constraints(span: Span, word: str) -> Diagnostic:
    hint = "state the relation on a `constraint` line, or share a `param`"
    return error("only-in-constraints", span, f"only a constraint can use `{word}(...)`", hint)


def wrong_point(span: Span, count: int) -> Diagnostic:
    message = f"each point of this hull needs {count} number{'s' * (count > 1)}"
    return error("wrong-point", span, message, "give one for each name before `in`")


def empty_hull(span: Span) -> Diagnostic:
    return error("empty-hull", span, "this hull has no points", "widen its loop")


def dependent_sum(span: Span) -> Diagnostic:
    message = "the loop of a sum of plain numbers cannot depend on an outer loop"
    return error("dependent-sum", span, message, "give it fixed ranges, or write the sum as a formula")


def too_long_a_sum(span: Span) -> Diagnostic:
    message = f"this sum of plain numbers passes the limit of {MOST_SUMMED:,} terms"
    return error("too-long-a-sum", span, message, "write it as a formula")


def reversed_ends(span: Span, name: str) -> Diagnostic:
    message = f"the interval of `{name}` can be reversed, with its lower end above its upper end"
    return error("reversed-interval", span, message, "keep the ends in order for every value that they use")


def unbounded_rate(span: Span, name: str) -> Diagnostic:
    message = f"`{name}` is unbounded: nothing gives it an upper limit"
    hint = "give it an interval on a `rate` line, or bound the row's `exit`"
    return error("unbounded-row", span, message, hint)


def _conflict(spans: Sequence[Span]) -> str:
    if len(spans) == 1:
        return f"the statement on line {spans[0].line} cannot hold"
    lines = ", ".join(str(span.line) for span in spans[:-1])
    return f"the statements on lines {lines} and {spans[-1].line} conflict"


def empty_row(spans: Sequence[Span], states: Sequence[str]) -> Diagnostic:
    what = f"rates out of {listing(states)}" if states else "values of the parameters"
    message = f"no {what} are possible: {_conflict(spans)}"
    return error("empty-row", spans[-1], message, "loosen or remove one of these statements")


def conflicting_initial(spans: Sequence[Span]) -> Diagnostic:
    message = f"no initial distribution is possible: {_conflict(spans)}, given a total of 1"
    hint = "loosen one of these statements; a state that nothing names has probability 0"
    return error("empty-initial-set", spans[-1], message, hint)


def tied_rows(span: Span, states: Sequence[str], total: int) -> Diagnostic:
    rows = listing(states, total=total)
    message = f"this ties the rows of {rows}; each varies on its own, so the bounds may be wider than meant"
    hint = "the bounds still hold; to say so, give each row its own interval"
    return warning("tied-rows", span, message, hint)


def too_much_tied(span: Span, count: int) -> Diagnostic:
    message = f"this ties rows through {count:,} unknowns and constraints: the limit is {MOST_TIED}"
    return error("too-much-tied", span, message, "constrain each row on its own, or only the parameters")


def initial_follows_covariate(span: Span) -> Diagnostic:
    message = "constraints make the initial distribution depend on a covariate"
    return error("misplaced-covariate", span, message, "give it parameters of its own")


def too_many_regimes(span: Span, count: int) -> Diagnostic:
    message = f"rates for {count:,} values of the covariates pass the limit of {MOST_REGIME_RATES:,} rates"
    return error("too-many-regimes", span, message, "round the covariates to fewer distinct values")


def under_covariates(found: Diagnostic, values: Mapping[str, float]) -> Diagnostic:
    where = ", ".join(f"{name} = {number(value)}" for name, value in values.items())
    return replace(found, message=f"{found.message}, when {where}")


def too_many_vertices(span: Span, state: str) -> Diagnostic:
    message = f"the rates out of `{state}` follow time, and pass the limit of {MOST_VERTICES:,} vertices"
    hint = "join fewer uncertain rates and parameters in one row, or give its rates plain intervals"
    return error("too-many-vertices", span, message, hint)
