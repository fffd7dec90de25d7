"""`with`, formulas of queries, and means and totals over the subjects."""

from enum import Enum

from icthmc_dsl.diagnostics import Diagnostic, Span, error

MOST_GROUPS_OF_FRACTIONS = 20  # doses and the like have fewer values; a measurement has more


def no_question(span: Span) -> Diagnostic:
    hint = (
        "ask something of the chain, as in `P(S at t)` or `E(f at t)`; repeat another query's text to use it"
    )
    return error("no-question", span, "this query has no probability, mean or other question in it", hint)


def likeliest_in_formula(span: Span) -> Diagnostic:
    message = "`likeliest` gives states, so it cannot be part of a formula"
    return error("not-a-part", span, message, "ask about one state, with `P(STATE at t)`")


def power_of_part(span: Span) -> Diagnostic:
    message = "a part of a query cannot be raised to a power"
    return error("not-a-part", span, message, "join the parts with `+`, `-`, `*` and `/`")


def own_times(span: Span, word: str) -> Diagnostic:
    message = f"`{word}` differs from subject to subject, but a mean or a total has one row for them all"
    hint = (
        "for times that all share, write numbers, as in `mean(P(S at t)) for t in 0..10`; "
        "for times from each one's own last row, `mean(P(S at last + d)) for d in 0..10`"
    )
    return error("own-times", span, message, hint)


def by_without_aggregate(span: Span, name: str) -> Diagnostic:
    message = f"`by {name}` makes groups of subjects, but the query does not say how to sum up a group"
    return error("by-without-mean", span, message, "put the formula in `mean(...)` or in `total(...)`")


def by_no_covariate(span: Span, name: str) -> Diagnostic:
    hint = f"declare its column, as in `covariate {name} in {{a, b}}`; for a loop's step write `step`"
    return error("by-no-covariate", span, f"`by` takes covariates, and `{name}` is not one", hint)


def by_continuous(span: Span, name: str, count: int) -> Diagnostic:
    message = (
        f"`{name}` has {count:,} values, not all whole, so `by` could mean each of them or bands of them"
    )
    hint = (
        "for bands, add a column that names them and group by that; "
        f"for each value, list them, as in `covariate {name} in {{0.5, 1.5}}`"
    )
    return error("by-continuous", span, message, hint)


def by_first_value(span: Span, name: str, subject: str) -> Diagnostic:
    message = f"`{name}` changes, as for subject {subject}; each subject is grouped by its first value"
    hint = (
        "to group by a later value, give it a column of its own that is the same in all of a subject's rows"
    )
    return Diagnostic("by-first-value", "note", message, hint, span)


def own_processes(span: Span, query: str) -> Diagnostic:
    message = f"the bounds of `{query}` let each part, and each subject, have its own rates"
    hint = "add `assume constant rates` to compare like with like, if each interval holds one fixed number"
    return Diagnostic("own-processes", "note", message, hint, span)


def own_readings(span: Span, query: str) -> Diagnostic:
    message = f"`{query}` uses each subject's later readings, so it tells what happened to these subjects"
    hint = "for what the fitted model expects of such subjects, with its uncertainty, add `| no data`"
    return Diagnostic("own-readings", "note", message, hint, span)


def mean_of_one(span: Span) -> Diagnostic:
    message = "a monitor follows one subject, so it has no mean or total over subjects"
    return error("mean-in-monitor", span, message, "ask the formula inside, or run the model on a table")


def not_replaceable(span: Span, name: str, what: str) -> Diagnostic:
    hint = (
        f"to switch between values, add `const arm = 0`, use `if(arm = 1, ..., ...)` in place of `{name}`, "
    )
    message = f"`with` replaces a covariate or the number of a `const` line, but `{name}` is {what}"
    return error("not-replaceable", span, message, hint + "and write `with arm = 1`")


class Obstacle(Enum):
    """Why a constant cannot be replaced, and what to do."""

    FIXED_USE = (
        "it has a use that all parts must share",
        "states, sets, guards, dates, readings and `param` ranges cannot change within a run: move it "
        "into a rate, give that use a constant of its own, or run once for each value, with `--set`",
    )
    UNTIED = (
        "it changes an uncertain output or action, which constant rates could not then hold fixed",
        "make that output or action precise, or write one for each value",
    )
    ACTION_AT_READING = (
        "it changes an action that is taken at the very time of the last reading, which could come first",
        "to change that action too, move it into the query, as in `| do NAME at last`; "
        "to leave it, give the query's action a name of its own",
    )


def cannot_replace(span: Span, name: str, obstacle: Obstacle, use: Span | None = None) -> Diagnostic:
    cause, hint = obstacle.value
    where = f", on line {use.line}" if use else ""
    return error("cannot-replace", span, f"`with` cannot replace `{name}`: {cause}{where}", hint)


def changes_nothing(span: Span, name: str) -> Diagnostic:
    message = f"replacing `{name}` changes nothing that this query asks about"
    hint = f"use `{name}` in a rate, as in `0.1 * 0.5^{name}`, or remove this `with`"
    return error("with-changes-nothing", span, message, hint)


def loop_changes_nothing(span: Span, name: str) -> Diagnostic:
    message = f"this loop does not change the model's `{name}`, which is the same for every row"
    hint = (
        f"to replace it, put `with {name} = {name}` in the condition, "
        f"as in `P(S at 5 | with {name} = {name})`; otherwise rename the loop's variable"
    )
    return error("loop-changes-nothing", span, message, hint)


def after_all_times(span: Span, name: str) -> Diagnostic:
    message = f"`with` replaces `{name}` from the last reading on, and this query asks about no later time"
    hint = (
        "to replace it from the start, add `no data` to the condition; from a time t, `data until t`; "
        "to read the same data under another value, change it in the model or the table"
    )
    return error("with-changes-nothing", span, message, hint)


def after_subjects_times(span: Span, name: str, subject: str) -> Diagnostic:
    message = (
        f"`with` replaces `{name}` from the last reading on, and this part asks only about earlier times"
    )
    message += f" of subject `{subject}`" if subject else ""
    hint = (
        "to replace it from the start, add `no data` to the condition; from a time t, "
        "`data until t`; if it should change nothing there, `data until last`"
    )
    return error("with-changes-nothing", span, message, hint)


def own_value_changes(span: Span, name: str, subject: str) -> Diagnostic:
    whose = f" of subject `{subject}`" if subject else ""
    message = (
        f"the table changes the `{name}`{whose} after the last reading used, so this may mean either value"
    )
    hint = (
        "to start from its value at that reading, mark it `measured` and hide the later rows with "
        f"`data until`; to shift all its values, declare `const shift = 0`, write `{name} + shift` in the "
        "rates, and replace `shift`"
    )
    return error("with-own-value", span, message, hint)
