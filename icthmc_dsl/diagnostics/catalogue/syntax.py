"""Text that the grammar does not allow."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.wording import did_you_mean

_EXAMPLES = {
    "action": "action repair { worn: Categorical(ok: [0.8, 0.95], worn: [0.05, 0.2]), failed: ok }",
    "do": "do repair at t for t in {7.5, 20}",
    "assume": "assume constant rates",
    "columns": "columns subject: id, time: years",
    "const": "const N = 100",
    "constraint": "constraint rate(a -> b) <= 2 * rate(a -> c)",
    "covariate": "covariate age grows",
    "data": 'data "visits.csv"',
    "exact": "exact dead",
    "function": "function cost { a: 10, else: 0 }",
    "lookup": 'lookup mortality "life_table.csv"',
    "initial": "initial a in [0.9, 1]",
    "observe": "observe level = 1.2 at 3",
    "output": "output level { a: Normal(0, 1), else: Normal(2, 1) }",
    "param": "param stress in [1, 2]",
    "query": "query risk = P(a at 5 | data until 3)",
    "rate": "rate a -> b in [0.1, 0.2]",
    "recode": "recode state { 1: a, 2: b }",
    "set": "set down = {a, b}",
    "start": "start first",
    "states": 'states well, "very ill"',
    "unit": "unit day",
    "dates": 'dates "DD/MM/YYYY"',
}
_BROKEN_FORMULA = "to continue a formula on the next line, put all of it in brackets"
_LOOKALIKES = {
    "**": "^",
    "==": "=",
    "<>": "!=",
    "\u2192": "->",
    "\u00b1": "+-",
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2260": "!=",
    "\u00d7": "*",
    "\u221e": "infinity",
    **dict.fromkeys("\u2212\u2013\u2014", "-"),
    **dict.fromkeys("\u201c\u201d\u2018\u2019'", '"'),
}


_TIME_UNIT = re.compile("per|(second|minute|hour|day|week|month|year)s?")


class Unsupported(Enum):
    """What a query cannot ask, and what to write instead."""

    PRISM = (
        "use PRISM's syntax",
        "put it in a `.props` file and `import` that; or write `P(ever S during [0, t])` for `F<=t`, "
        "`P(S until G during [0, t])` for `U<=t`, `average(S)` for `S=?`, "
        "and `E(f during [0, t])` for `C<=t`",
    )
    QUANTILE = (
        "ask for a median or another quantile in this form",
        "for the median of a wait, write `quantile(time until S, 0.5)`; "
        "the whole form is `quantile(time until S after 10, 0.5 | data until 10)`",
    )
    VARIANCE = (
        "ask for a variance or a standard deviation",
        "ask for the distribution: `P(S at t)` for the states at one time, "
        "or `P(ever S during [last, last + t]) for t in 0..100` for a wait",
    )
    OVER_SUBJECTS = (
        "take a mean or a total of other queries in this form",
        "over the subjects, write `mean(P(...))` or `total(P(...))`",
    )
    MEAN = (
        "ask for a mean or an average in this form",
        "a mean is `E(f at t)` or `E(time until S)`, and a long-run average is `average(S)` or `average(f)`",
    )
    PATH = (
        "ask for the likeliest path in this form",
        "write `likeliest(path at t) for t in observations`",
    )
    ARITHMETIC = (
        "have a part inside a function, or on the right of a comparison",
        "join the parts with `+`, `-`, `*` and `/`; for `A > B` write `A - B > 0`",
    )
    PERCENTILE = (
        "take a percentage for a quantile",
        "write the share that has arrived: the wait that 90% outlast is `quantile(time until S, 0.1)`",
    )
    REPEATED_DO = (
        "repeat an action by a loop or an interval",
        "list the times, as in `| do repair at 10, do repair at 20`; or put the plan on a line of its own, "
        "as in `do repair at t for t in gap..100 step gap`, and run once for each `--set gap=...`",
    )
    MISPLACED_DO = (
        "have `do` in this form",
        "put it in the brackets, after `|` or a comma, as in `P(b at 9 | data until 5, do repair at 6)`",
    )
    MISPLACED_WITH = (
        "have `with` in this form",
        "put one before each name, in the brackets, as in `P(b at 9 | with dose = 2, with age = 70)`",
    )
    BARE_VALUE = (
        "have a value as its condition in this form",
        "to replace a covariate or a constant, write `| with dose = 2`; for the subjects who have a value, "
        "`mean(P(...)) by dose`; for a reading, a line such as `observe state = b at 1`",
    )
    TIMED_WITH = (
        "give `with` a time",
        "it holds from the last reading used; for a later change, put it in the rate, as in "
        "`if(time >= switch, 0.1, 0.2)` with `const switch = 100`, and write `with switch = 2`",
    )
    MISPLACED_BY = (
        "have `by` or `for` in this place",
        "both follow the whole formula, `by` first, as in `mean(P(b at t)) by sex for t in 0..10`; "
        "`mean` and `total` run over the subjects, and a loop's step is `step`",
    )
    CONDITION = (
        "have an event as its condition",
        "state it as a reading, as in `observe state = b at 1`; every query that uses the data then sees it. "
        "An action needs `do` before its name",
    )
    DEADLINE = (
        "give a deadline or a window in this form",
        "write `P(ever S during [a, b])` for reaching S, or `P(always S during [a, b])` for staying in it",
    )
    UNTIL = (
        "ask for the order of two sets in this form",
        "write `P(S until G during [a, b])`, where b may be `infinity`; "
        "for A before B, S is `not B` and G is A",
    )
    JUMPS = (
        "ask about jumps in this form",
        "their mean number is `E(jumps(a -> b) during [0, t])` or `E(jumps(a -> b) until S)`, "
        "and their long-run rate is `average(jumps(a -> b))`",
    )
    TOTAL_UNTIL = (
        "end a total in this form",
        "write `E(f until S)` or `E(f until S after a)` to end it at a set, "
        "and `E(f during [a, b])`, perhaps with `discount r`, to end it at a time",
    )


def unsupported_query(span: Span, kind: Unsupported) -> Diagnostic:
    what, hint = kind.value
    return error("unsupported-query", span, f"this is not supported: a query cannot {what}", hint)


UNCERTAIN_AMOUNT = (
    "a function's values are exact; for an uncertain utility or cost, add `const u = 0.7`, use that in the "
    "function, and ask for both ends: `E(... | with u = v) for v in {0.6, 0.8}`"
)


def unexpected(span: Span, found: str, wanted: list[str], signs: list[str], keyword: str) -> Diagnostic:
    choices = " or ".join(filter(None, [", ".join(wanted[:-1]), wanted[-1]]))
    seen = f"found `{found}`" if found else "the line ends"
    example = _EXAMPLES.get(keyword)
    hint = f"write it like `{example}`" if example else f"write {choices} here"
    if _LOOKALIKES.get(found) in signs:
        hint = f"write `{_LOOKALIKES[found]}`"
    elif found == "by" and "step" in signs:
        hint = "write `step`"
    elif found in ("and", "or") and keyword == "query" and "=" in span.text[: span.column].partition("(")[2]:
        hint = "conditions on variables are joined after `where`, as in `P(where a = 0 and b = 0 at 5)`"
    elif span.file.startswith("<constant "):
        hint = (
            "give one exact number, as 0.05 for 5%; a query tries several by `| with NAME = v` and a loop, "
            "and an uncertain one is a `param`"
        )
    elif wanted == ["`!=`", "`<`", "`<=`", "`=`", "`>`", "`>=`", "`in`"] and keyword in ("set", "transition"):
        hint = "a condition compares: write `x > 0`, or `x = true` for a truth value"
    elif found == "=" and keyword == "transition" and ":" in signs:
        hint = "a new value follows a colon, as in `{ x: x + 1 }`"
    elif found in ("=", "!=", "<", "<=", ">", ">=") and keyword == "rate" and ")" in signs:
        hint = "close the bracket; or, to count a comparison as 1 or 0, write `if(sex = Male, 1, 0)`"
    elif found == "%" and keyword == "query":
        hint = (
            "write a share, as 0.2 for 20%; for a discount of 3.5% a year, write `discount log(1.035)` "
            "if times are in years, `discount log(1.035) / 12` if in months, and so on"
        )
    elif found in ("in", "+-") and keyword == "const":
        hint = "an uncertain number is a parameter, as in `param hr in [0.5, 0.8]`"
    elif found in ("in", "+-") and keyword == "function":
        hint = UNCERTAIN_AMOUNT
    elif not found and span.text[: span.column].rstrip().endswith(("+", "-", "*", "/")):
        hint = _BROKEN_FORMULA
    elif found == "(" and keyword in ("rate", "param", "initial") and {"[", "in"} & {*signs}:
        hint = "an interval takes square brackets: `in [l, u]`, or `= x in [l, u]` with an estimate"
    elif found in ("e", "E") and _LOOKALIKES.get(span.text[span.end - 1 : span.end]) == "-":
        hint = "write the exponent with a plain `-`, as in `1e-3`"
    elif _TIME_UNIT.fullmatch(found) and span.text[: span.column - 1].rstrip()[-1:].isdigit():
        hint = "a number takes no unit: convert it to the model's, as in `2 * 24` for two days in hours"
    elif found.isidentifier() and span.text[: span.column - 1][-1:].isdigit():
        hint = f"write `* {found}` to multiply; a number takes no unit"
    suggestion = did_you_mean(found, signs) if found.isidentifier() else ""
    return error("unexpected-text", span, f"expected {choices}, but {seen}", suggestion or hint)


def unknown_statement(span: Span, word: str, keywords: Sequence[str]) -> Diagnostic:
    hint = did_you_mean(word, keywords) or f"begin with one of: {', '.join(keywords)}; or `#` for a comment"
    if word in ("/", "%"):
        hint = "a comment begins with `#`"
    elif word in ("+", "-", "*"):
        hint = _BROKEN_FORMULA
    elif word in (")", "]", "}"):
        hint = "remove it, or open the bracket that it closes"
    elif span.text[span.end - 1 :].lstrip().startswith("->"):
        hint = f"a transition begins with `rate`, as in `{_EXAMPLES['rate']}`"
    return error("unknown-statement", span, f"no statement begins with `{word}`", hint)


def unclosed_bracket(span: Span, bracket: str) -> Diagnostic:
    closer = ")]}"["([{".index(bracket)]
    return error("unclosed-bracket", span, f"this `{bracket}` is never closed", f"add `{closer}`")


def unclosed_quote(span: Span) -> Diagnostic:
    return error("unclosed-quote", span, "this quote is never closed", 'add `"` on the same line')


def number_ends_in_dot(span: Span, digits: str) -> Diagnostic:
    return error("number-ends-in-dot", span, "a number cannot end in a dot", f"write `{digits}`")


def decimal_comma(span: Span, whole: str, rest: str) -> Diagnostic:
    hint = f"write `{whole}.{rest}`"
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}(\.\d+)?", f"{whole},{rest}"):
        grouped = f"`{whole}{rest}`"
        hint = f"write {grouped}" if "." in rest else f"{hint}, or {grouped} if the comma groups thousands"
    return error("decimal-comma", span, "a number cannot contain a comma", hint)


def number_as_name(span: Span, digits: str) -> Diagnostic:
    hint = f'a name that begins with a digit needs quotes: `"{digits}"`'
    return error("number-as-name", span, f"expected a name, but found the number {digits}", hint)


def stray_character(span: Span, character: str) -> Diagnostic:
    code_point = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
    shown = f"`{character}`" if character.isprintable() else code_point
    plain = _LOOKALIKES.get(character)
    hint = f"write `{plain}`" if plain else "remove it; a name that contains it needs double quotes"
    before = span.text[: span.column - 1]
    is_in_interval = re.search(r"\bin\s*\[[^\],]*[\d.]\s*$", before)
    if is_in_interval and (character == ";" or plain == "-"):
        hint = "separate the ends of an interval with a comma, as in `[0.1, 0.2]`"
    elif character == ";":
        hint = "remove it; a statement ends with its line"
    return error("stray-character", span, f"{shown} has no meaning here", hint)
