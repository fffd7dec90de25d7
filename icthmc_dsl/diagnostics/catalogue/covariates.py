"""Covariates: their labels, their cells, and changes that a query cannot place."""

from collections.abc import Sequence

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.data import Place, in_row, quoted
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean, listing, number

_IF_MEANT = "add `# icm: allow doubtful-growth` to the model"
MOST_CHANGES = 10_000_000  # each is a stage of the plan: about 2 GB while it is built


def not_a_label(place: Place, name: str, text: str, labels: Sequence[str]) -> Diagnostic:
    message = f"{quoted(text)} is not a label of the covariate `{name}`"
    hint = f"write {listing(labels, 'or')}, declare it, or translate it with `recode {name}`"
    hint = f"{did_you_mean(text, labels)} {hint}".strip()
    return in_row("unknown-label", place, message, hint)


def label_as_number(span: Span, name: str, label: str) -> Diagnostic:
    message = f"the covariate `{name}` holds labels, which are not numbers and have no order"
    hint = f'compare it with `=` or `!=`, as in `if({name} = "{label}", 1.6, 1)`'
    return error("label-as-number", span, message, hint)


def labels_grow(span: Span, name: str) -> Diagnostic:
    message = f"`{name}` grows, so it takes every value and cannot have labels"
    return error("label-as-number", span, message, "delete the labels, or `grows`")


def not_a_number(place: Place, name: str, cell: str) -> Diagnostic:
    message = f"{quoted(cell)} is not a finite number, as the covariate `{name}` must be"
    hint = f"write a number, or list its labels, as in `covariate {name} in {{Female, Male}}`"
    return in_row("unreadable-covariate", place, message, hint)


def missing_while_changing(place: Place, name: str) -> Diagnostic:
    message = f"the covariate `{name}` is missing here, and it changes for this subject"
    hint = (
        f"fill in the cell; or, to carry the previous value on, write `covariate {name} measured` if a"
        f" value is known only from its row on, or `covariate {name} planned` if it is known ahead; for an"
        f" age, write `covariate {name} grows`"
    )
    return in_row("missing-covariate", place, message, hint)


def missing_from_the_start(place: Place, name: str) -> Diagnostic:
    message = f"the covariate `{name}` is missing, and the subject has no earlier value to carry on"
    return in_row("missing-covariate", place, message, "give it on the subject's first row")


def hidden_change(place: Place, name: str, query: str, time: str, values: tuple[str, str]) -> Diagnostic:
    message = (
        f"the condition of the query `{query}` hides the row at time {time}, where `{name}` changes from"
        f" {values[0]} to {values[1]}; the answer depends on whether that was known in advance"
    )
    hint = (
        f"write `covariate {name} planned` to follow the later values, or `covariate {name} measured` to keep"
        f" {values[0]}, the last that the condition leaves visible"
        f"; for an age, write `covariate {name} grows`"
    )
    return in_row("hidden-change", place, message, hint)


def too_many_changes(span: Span, count: int) -> Diagnostic:
    message = (
        f"the query's rows together cross {count:,} changes of rate or actions; the limit is {MOST_CHANGES:,}"
    )
    hint = "ask about fewer times, or have fewer actions and steps of the covariates"
    return error("too-many-changes", span, message, hint)


def may_grow(span: Span, name: str, query: str, is_called_age: bool) -> Diagnostic:
    sign = "is an age" if is_called_age else "keeps step with the time column"
    message = f"`{name}` {sign}, and the query `{query}` looks past the last row, where it would stand still"
    hint = (
        f"write `covariate {name} grows` if it rises by 1 in each unit of time; to keep its last value, as"
        f" for an age at baseline, write `covariate {name} measured`, or `planned` if its steps are known"
        " ahead"
    )
    return error("may-grow", span, message, hint)


def _from_baseline(name: str, growth: str) -> str:
    return f"write `covariate {name} measured`, and `({name} + {growth})` in place of `{name}` in the rates"


def _in_other_unit(name: str, elapsed: str) -> str:
    return (
        f"keep `{name}` on each subject's first row only, {_from_baseline(name, f'(time - first) {elapsed}')}"
    )


def does_not_grow(place: Place, name: str, value: float, elapsed: float) -> Diagnostic:
    message = f"`{name}` grows, but it is still {number(value)} after a time of {number(elapsed)}"
    hint = (
        f"if the column repeats the value at the first row, {_from_baseline(name, 'time - first')}; if it"
        f" should stay fixed, only mark it `measured`; if each row does set it back, {_IF_MEANT}"
    )
    return in_row("doubtful-growth", place, message, hint)


def other_pace(place: Place, name: str, rise: float, elapsed: float) -> Diagnostic:
    message = (
        f"`{name}` grows by 1 in each unit of time, but has risen by {number(rise)} in {number(elapsed)}"
    )
    factor = f"/ {elapsed / rise:.3g}" if elapsed > rise else f"* {rise / elapsed:.3g}"
    hint = (
        f"give it in the unit of the times; or {_in_other_unit(name, factor)}, with the exact factor; if the"
        f" row is right, {_IF_MEANT}"
    )
    return in_row("doubtful-growth", place, message, hint)


def outlives_everyone(place: Place, name: str, value: float) -> Diagnostic:
    message = f"`{name}` looks like an age in years, but would have grown to {number(value)} by this row"
    hint = (
        f"if the times are days, {_in_other_unit(name, '/ 365.25')}, or `/ 12` for months; if it is in"
        f" the unit of the times, {_IF_MEANT}"
    )
    return in_row("doubtful-growth", place, message, hint)


def age_in_years(place: Place, name: str, value: float, unit: str, per_year: float) -> Diagnostic:
    message = f"`{name}` would grow by 1 each {unit}, but {number(value)} may be an age in years"
    hint = f"if it is in years, {_in_other_unit(name, f'/ {number(per_year)}')}; if in {unit}s, {_IF_MEANT}"
    return in_row("doubtful-growth", place, message, hint)
