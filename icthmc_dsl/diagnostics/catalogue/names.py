"""Names that are unknown, repeated or of the wrong kind."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.wording import MOST_LISTED, did_you_mean, listing

_DECLARATIONS = {
    "a state": "states {}",
    "a family": "states {}[0..10]",
    "a set": "set {} = {{...}}",
    "a function": "function {} {{ ... }}",
    "a number": "const {} = ...",
    "an output": "output {} {{ ... }}",
}
_ONLY_RATES = "the clock is `time`, and only a `rate`, an `initial` or a `constraint` can use it"
_CLOCKS = {"time", "t", "now", "clock", "elapsed", "date"}
_CLOCKS_OR_CONSTANTS = {"age", "year", "season", "month", "week", "day", "hour", "minute", "duration"}


def _declaring(name: str, wanted: str) -> str:
    spelt = name if name.isidentifier() else f'"{name}"'
    form = next((form for kind, form in _DECLARATIONS.items() if wanted.startswith(kind)), "")
    return f"declare it, as in `{form.format(spelt)}`" if form else "declare it, or correct the spelling"


def undeclared(span: Span, name: str, known: Iterable[str]) -> Diagnostic:
    hint = did_you_mean(name, known) or _declaring(name, "")
    return error("unknown-name", span, f"`{name}` is not declared", hint)


def follows_time(found: Diagnostic, name: str, is_in_output: bool) -> Diagnostic:
    """If the name is one for the running time. A constant of that name would freeze it without a word."""
    word = name.casefold()
    if word not in _CLOCKS and word.removesuffix("s") not in _CLOCKS_OR_CONSTANTS:
        return found
    if word not in _CLOCKS:
        hint = f"if it rises by 1 in each unit of time, write `covariate {name} grows` and give it a column"
        hint += "" if is_in_output else "; a rate can also work it out from `time`"
    elif is_in_output:
        hint = "an output cannot read the time; copy it to a column, and use `covariate clock grows` instead"
    else:
        hint = _ONLY_RATES
    if word not in _CLOCKS:
        hint += f". Only a number that never changes is a `const {name} = ...`"
    return replace(found, hint=hint)


def also_used(found: Diagnostic, lines: Sequence[int]) -> Diagnostic:
    if not lines:
        return found
    shown = ", ".join(map(str, lines[:MOST_LISTED])) + ", ..." * (len(lines) > MOST_LISTED)
    return replace(found, message=f"{found.message}; it is also used on line{'s' * (len(lines) > 1)} {shown}")


def unknown_name(span: Span, name: str, wanted: str, known: Iterable[str]) -> Diagnostic:
    hint = did_you_mean(name, known) or _declaring(name, wanted)
    if wanted == "a number" and name.casefold() in ("na", "nan"):
        hint = "this marks a value that a fit could not give; write a number, or the plausible range"
    elif wanted == "a number" and name == "time":
        hint = f"{_ONLY_RATES}; in a query, write a time such as `10` or `last + 5`"
    elif wanted == "a number" and name.casefold() == "inf":
        hint = (
            "write `infinity` for the end of a window or of a density's range, and elsewhere a finite number"
        )
    return error("unknown-name", span, f"expected {wanted}, but `{name}` is not declared", hint)


def wrong_kind(span: Span, name: str, kind: str, wanted: str) -> Diagnostic:
    hint = f"pick one with an index, as in `{name}[1]`" if "family" in kind else f"write {wanted} here"
    if (kind, wanted) == ("a parameter", "a number"):
        hint = (
            "parameters stand in rates, initial probabilities and outputs; for an uncertain utility or cost, "
            f"make `{name}` a `const` and ask for both ends: `E(... | with {name} = v) for v in {{0.5, 0.7}}`"
        )
    if (kind, wanted) == ("a lookup", "a number"):
        hint = f"give it an argument for each column but the last, as in `{name}(age, sex)`"
    return error("wrong-kind", span, f"expected {wanted}, but `{name}` is {kind}", hint)


def wrong_form(span: Span, wanted: str) -> Diagnostic:
    return error("wrong-form", span, f"this is not {wanted}", f"write {wanted} here")


def duplicate_name(span: Span, name: str, earlier: Span) -> Diagnostic:
    place = f", on line {earlier.line}" if earlier.line else ""
    return error("duplicate-name", span, f"`{name}` is already in use{place}", "rename or remove one of them")


def duplicate_statement(span: Span, keyword: str, earlier: Span) -> Diagnostic:
    message = f"there is already a `{keyword}` statement, on line {earlier.line}"
    return error("duplicate-statement", span, message, "keep one of them")


def reserved_name(span: Span, name: str, table: str) -> Diagnostic:
    message = f"`{name}` is already the name of a column of the {table}"
    return error("reserved-name", span, message, "choose another name")


def circular_definition(span: Span, cycle: Sequence[str]) -> Diagnostic:
    through = f", through {listing(cycle[1:])}" if cycle[1:] else ""
    message = f"`{cycle[0]}` is defined in terms of itself{through}"
    return error("circular-definition", span, message, "give one of the definitions a value of its own")


def unknown_override(span: Span, name: str, constants: Sequence[str]) -> Diagnostic:
    hint = did_you_mean(name, constants) or f"declare it with `const {name} = ...`"
    return error("unknown-override", span, f"`{name}` is set, but the model has no such constant", hint)


def unused_override(span: Span, name: str, is_imported: bool, similar: Iterable[str]) -> Diagnostic:
    message = (
        f"`{name}` is given a value, but neither the model nor a query uses it, so no answer would change"
    )
    later = "" if is_imported else "; if a later query will use it, add `# icm: allow unused-override`"
    hint = f"{did_you_mean(name, similar)} write `{name}` where it should act, or do not set it{later}"
    return error("unused-override", span, message, hint.strip())


def overridden_parameter(span: Span, name: str) -> Diagnostic:
    hint = f"write `const {name} = ...` in place of its `param` line, or set constants for its ends"
    return error("unknown-override", span, f"`{name}` is set, but it is a parameter", hint)


def variable_as_reading(span: Span, name: str) -> Diagnostic:
    hint = f'to give its exact value, pass `state="{name}=..."`'
    return error("unknown-name", span, f"`{name}` is a variable, and only outputs are read by name", hint)


def only_in_queries(span: Span, word: str) -> Diagnostic:
    users = "a query, a rate or an `initial` line" if word == "first" else "a query"
    message = f"`{word}` depends on the subject, so only {users} can use it"
    return error("only-in-queries", span, message, "write the times as numbers")


def misplaced_covariate(span: Span, name: str) -> Diagnostic:
    message = (
        f"`{name}` is a covariate, so only rates, initial probabilities and outputs' parameters can use it"
    )
    hint = (
        f"write a constant here; for a cost or a utility that follows it, add `const {name}_value = 0`, "
        f"use that in the function, and replace both: `E(... | with {name} = 1, with {name}_value = 1)`"
    )
    return error("misplaced-covariate", span, message, hint)


def wrong_index_count(span: Span, family: str, count: int) -> Diagnostic:
    message = f"the states of `{family}` have {count} {'index' if count == 1 else 'indices'}"
    return error("wrong-index-count", span, message, f"write {count} between the brackets")


def index_outside_family(span: Span, state: str, first: str, last: str) -> Diagnostic:
    hint = f"the family runs from `{first}` to `{last}`; narrow the loop, or add an `if` to it"
    return error("index-outside-family", span, f"there is no state `{state}`", hint)
