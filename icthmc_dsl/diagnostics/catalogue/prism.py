"""Mistakes in PRISM's files, and what they may hold that we lack."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum
from fractions import Fraction

from icthmc_dsl.diagnostics import Diagnostic, Span, error, warning
from icthmc_dsl.diagnostics.catalogue.wording import count, did_you_mean, listing, number

_OTHER_TYPES = {
    *("dtmc", "probabilistic", "mdp", "nondeterministic", "pta", "pomdp", "popta", "ctmdp", "ma"),
    *("smg", "csg", "tptg", "lts", "idtmc", "imdp", "ipomdp"),
}
_DECLARATIONS = ("ctmc", "const", "formula", "label", "global", "module", "rewards", "init")
_FUNCTIONS = ("min", "max", "floor", "ceil", "round", "pow", "mod", "log")
_OPERATORS = {"+", "-", "*", "/", "^", "<", "<=", "=", "!=", ">=", ">", "&", "|", "<=>", "=>", "?"}


class Feature(Enum):
    """What a property cannot ask, and what to write instead."""

    LTL = (
        "a nested or combined temporal operator (LTL)",
        "a `query` line can join `ever`, `always`, `until` and `at` with `and`, `or` and `not`",
    )
    NESTED = (
        "a `P`, `S` or `R` operator inside another",
        "under uncertain rates it names no one set of states; write the set as a condition on the variables",
    )
    ARITHMETIC = (
        "arithmetic or logic on the results of `P`, `S` or `R`",
        "ask each on its own; `1 - P=? [ ... ]`, and a constant times `R` or `S`, are supported",
    )
    NO_OPERATOR = ("a property without `P`, `S` or `R`", "ask `P=? [ F=0 ... ]` for what holds at the start")
    QUANTIFIER = ("the path quantifier `E` or `A`", "ask `P>0 [ ... ]` or `P>=1 [ ... ]`")
    MULTI = ("a multi-objective property, `multi`", "ask each objective as a property of its own")
    QUANTILE = ("`quantile`", "for a wait, write `query median = quantile(time until S, 0.5)` in the model")
    CONDITIONAL = ("a conditional probability, `||`", "ask the joint event and the condition separately")
    COALITION = ("a coalition, `<< >>`", "a CTMC has no players, so leave it out")
    REWARD_BOUND = ("a bound on rewards or steps", "bound the time, as in `F<=t`")
    TIMED_NEXT = ("`X` with a time bound", "leave out the bound, or ask `U` with it")
    TIMED_REWARD = ("a reward until a set with a time bound", "ask `C<=t`, or `F` without a bound")
    NEXT_FROM_SEVERAL = ("`X` from several states", "pick one, with `filter(state, ...)`")
    NEXT_ON_LOOP = (
        "`X` from a state with a self-loop",
        'ask for the next change of state, as in `P=? [ "init" U !"init" & ... ]`',
    )
    REWARD_ON_PATH = ("a reward along a path other than `F`", "ask `F`, `C`, `I` or `S`")
    CONSTANT_FILTER = (
        "a filter over several states under `assume constant rates`",
        "`filter(print, ...)` gives a row for each state",
    )
    REFERENCE = ("a reference to another property", "write that property out in its place")


# The two tokens by which each is known, where the grammar cannot read it.
LACKED = {
    ("E", "["): Feature.QUANTIFIER,
    ("A", "["): Feature.QUANTIFIER,
    ("multi", "("): Feature.MULTI,
    ("quantile", "("): Feature.QUANTILE,
    ("|", "|"): Feature.CONDITIONAL,
    ("<", "<"): Feature.COALITION,
    **{(letter, sign): Feature.REWARD_BOUND for letter in "FGUC" for sign in "{^"},
}


def unsupported(span: Span, feature: Feature) -> Diagnostic:
    what, instead = feature.value
    return warning("skipped-property", span, f"{what} is not supported", instead)


def unsupported_filter(span: Span, kind: str, states: int) -> Diagnostic:
    hint = "`filter(print, ...)` gives a row for each state; `min`, `max` and `range` are supported too"
    message = f"the filter `{kind}` over {count(states, 'state')} is not supported"
    return warning("skipped-property", span, message, hint)


def filter_too_large(span: Span, states: int) -> Diagnostic:
    message = f"the filter would solve this large a model once for each of {states:,} states"
    hint = "narrow it; or drop it and make them the initial states, whose range the bounds then give at once"
    return warning("skipped-property", span, message, hint)


def skipped(refusal: Diagnostic, name: str) -> Diagnostic:
    return replace(refusal, message=f"`{name}` is not answered: {refusal.message}")


def not_a_declaration(span: Span, word: str) -> Diagnostic:
    if word in _OTHER_TYPES:
        message = f"this is a model of type `{word}`, and only a `ctmc` can be imported"
        return error("prism-unsupported", span, message, "give each command a rate, in a `ctmc`")
    hint = did_you_mean(word, _DECLARATIONS) or f"begin it with {listing(_DECLARATIONS, 'or')}"
    return error("prism-syntax", span, f"`{word}` does not begin a declaration", hint)


def no_model_type(span: Span) -> Diagnostic:
    message = "the file states no model type, so PRISM would read it as an `mdp`"
    return error("prism-unsupported", span, message, "if its numbers are rates, begin it with `ctmc`")


def composition(span: Span) -> Diagnostic:
    hint = "delete it, and rename actions so that the modules share just those on which they synchronise"
    return error("prism-unsupported", span, "`system ... endsystem` is not supported", hint)


def unexpected(
    span: Span, found: str, signs: Sequence[str], takes_value: bool, takes_name: bool
) -> Diagnostic:
    if "module" in signs:
        return not_a_declaration(span, found)
    if takes_value or (takes_name and not signs):
        wanted = "an expression" if takes_value else "a name"
    else:
        closing = [sign for sign in signs if sign not in _OPERATORS] or signs
        wanted = listing(closing, "or") or "a variable with a prime, as in `x'`"
    message = f"expected {wanted}, but " + (f"found `{found}`" if found else "the file ends")
    return error("prism-syntax", span, message, f"write {wanted} here")


def unknown_function(span: Span, name: str) -> Diagnostic:
    hint = did_you_mean(name, _FUNCTIONS) or f"its functions are {listing(_FUNCTIONS)}"
    return error("unknown-function", span, f"PRISM has no function `{name}`", hint)


def ambiguous(span: Span, first: str, second: str) -> Diagnostic:
    message = f"tools differ on whether this means `{first}` or `{second}`"
    return error("prism-syntax", span, message, "add the brackets that you mean")


def misplaced(span: Span, what: str, hint: str) -> Diagnostic:
    return error("prism-syntax", span, f"{what} cannot stand here", hint)


def wrong_type(span: Span, found: str, wanted: str) -> Diagnostic:
    hints = {
        ("double", "int"): "use `floor`, `ceil` or `round`; `/` always gives a double",
        ("bool", "int"): "write `condition ? 1 : 0`",
        ("bool", "double"): "write `condition ? 1 : 0`",
    }
    hint = hints.get((found, wanted), "compare it with something, as in `x > 0`")
    return error(
        "prism-type", span, f"expected a value of type `{wanted}`, but this is of type `{found}`", hint
    )


def wrong_value(span: Span, name: str, kind: str, value: float) -> Diagnostic:
    hint = "give it `true` or `false`" if kind == "bool" else "give it a whole number, or declare it `double`"
    return error("prism-type", span, f"`{name}` is of type `{kind}`, so it cannot be {number(value)}", hint)


def undeclared(span: Span, what: str, name: str, known: Iterable[str]) -> Diagnostic:
    hint = did_you_mean(name, known) or "declare it, or correct the spelling"
    return error("unknown-name", span, f"there is no {what} `{name}`", hint)


def undefined_constant(span: Span, name: str, is_for_properties: bool) -> Diagnostic:
    hint = f"pass `--set {name}=...`, or write `const {name} = ...` beside the `import`"
    hint += "; or choose properties that do without it, with `--query`" * is_for_properties
    return error("undefined-constant", span, f"the constant `{name}` has no value", hint)


def not_constant(span: Span, name: str) -> Diagnostic:
    message = f"this must be constant, but `{name}` is a variable"
    hint = "use constants only; a `formula` can name what depends on the state"
    return error("prism-type", span, message, hint)


def uncertain_constant(span: Span, name: str, kind: str) -> Diagnostic:
    message = f"`{name}` is {kind}, so only rates can use it"
    hint = f"make it a `const`, or give the rates a constant of their own in place of `{name}`"
    return error("uncertain-constant", span, message, hint)


def formula_renamed(span: Span, name: str) -> Diagnostic:
    message = f"`{name}` is a formula, and formulas are written out before a module is renamed"
    return error("prism-module", span, message, "rename the variables and constants that it holds")


def start_outside(span: Span, name: str, start: int, low: int, high: int) -> Diagnostic:
    message = f"`{name}` starts at {start}, outside its range [{low}..{high}]"
    return error("prism-module", span, message, "widen the range, or change the start")


def too_long(span: Span, most: int) -> Diagnostic:
    message = f"with its formulas written out, this has more than {most:,} parts"
    return error("prism-unsupported", span, message, "use each formula fewer times inside the others")


def not_renamed(span: Span, variable: str, module: str) -> Diagnostic:
    message = f"the copy must rename `{variable}`, which is a variable of `{module}`"
    return error("prism-module", span, message, f"add `{variable}=NEW` between the brackets")


def foreign_update(span: Span, variable: str, owner: str) -> Diagnostic:
    message = f"`{variable}` belongs to the module `{owner}`, so only that can change it"
    return error("prism-module", span, message, "synchronise with a command there, or make it `global`")


def updated_twice(span: Span, variable: str) -> Diagnostic:
    return error("prism-module", span, f"this update changes `{variable}` twice", "keep one of them")


def no_variables(span: Span) -> Diagnostic:
    hint = "declare one in a module, as in `x : [0..1];`"
    return error("prism-module", span, "the model has no variables", hint)


def shared_update(span: Span, variable: str, action: str) -> Diagnostic:
    message = f"two modules change the global `{variable}` on the action `{action}`"
    return error("prism-module", span, message, "let one of them change it")


def two_starts(span: Span, block: Span) -> Diagnostic:
    message = f"`init ... endinit`, on line {block.line}, already says where the model starts"
    return error("prism-module", span, message, "keep one of them")


def filter_size(span: Span, states: int) -> Diagnostic:
    message = f"the filter needs one reachable state, but {states:,} satisfy this"
    return error("prism-filter", span, message, "give a value for each variable")


def wrong_times(span: Span, low: Fraction, high: Fraction | None) -> Diagnostic:
    message = f"the times run from {number(low)} to {'infinity' if high is None else number(high)}"
    return error("reversed-interval", span, message, "write times that are not negative, the earlier first")


def not_a_reward(span: Span) -> Diagnostic:
    message = "this is not something that a reward is earned over"
    return error("prism-syntax", span, message, "write `C<=t`, `C`, `I=t`, `S` or `F condition`")


def no_rewards(span: Span, place: int, structures: int) -> Diagnostic:
    message = f"there is no reward structure number {place}: the model has {structures}"
    hint = "add `rewards ... endrewards` to the model; they count from 1"
    return error("unknown-name", span, message, hint)


def label_or_reward(span: Span, name: str) -> Diagnostic:
    message = f"`{name}` is both a label and a reward structure, and either could stand here"
    return error("prism-import", span, message, f'write `{{{name}}}` for the label, or `"rewards {name}"`')


def imported_name(span: Span, name: str) -> Diagnostic:
    message = f"the PRISM model already has `{name}`, and only its constants can be replaced"
    hint = "choose another name, or delete this line to use the model's"
    return error("duplicate-name", span, message, hint)


def second_model(span: Span) -> Diagnostic:
    hint = "keep one; a file of properties must end in .props or .csl"
    return error("prism-import", span, "there is already a PRISM model", hint)


def no_model(span: Span) -> Diagnostic:
    hint = 'import the model too, as in `import "model.prism"`, or run it with `--properties`'
    return error("prism-import", span, "these are properties, and there is no PRISM model for them", hint)


def unknown_query(name: str, known: Sequence[str]) -> Diagnostic:
    hint = did_you_mean(name, known) or f"the queries are {listing(known) or 'none'}"
    return error("unknown-query", Span("<queries>"), f"no query is called `{name}`", hint)


def readings_unused(span: Span) -> Diagnostic:
    message = "a PRISM property describes the model from its start, so it uses none of the readings"
    hint = "in a `.icm` file that imports the model, ask `query risk = P(ever S during [last, last + t])`"
    return Diagnostic("readings-unused", "note", message, hint, span)
