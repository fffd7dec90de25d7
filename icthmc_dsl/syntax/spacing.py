"""Which tokens of a statement have a space before them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from icthmc_dsl.syntax.builder import Token
from icthmc_dsl.syntax.date_shapes import continues_shape
from icthmc_dsl.syntax.tokens import CLOSERS

_NAMES = ("NAME", "STRING")
_SIGNS = ("+", "-")
_TIGHT_AFTER = {"(", "[", "{", "..", "^"}
_TIGHT_BEFORE = {")", "]", "}", "..", "^", ",", ":", "%", ""}
_CALLED_KEYWORDS = {
    "P",
    "E",
    "log_evidence",
    "likeliest",
    "average",
    "quantile",
    "mean",
    "total",
    "tipping",
    "jumps",
    "hull",
}


def spaces(tokens: Sequence[Token]) -> list[bool]:
    """The tokens are those of a parsed statement, in which a keyword is no longer a NAME."""
    named = set(_argument_names(tokens))
    spaced = [
        place > 0 and not named & {place - 1, place - 2} and _is_spaced(tokens, place)
        for place in range(len(tokens))
    ]
    if (table := table_start(tokens)) is not None and tokens[table + 1].text != "}":
        spaced[table + 1] = spaced[_closer(tokens, table)] = True
    return spaced


def table_start(tokens: Sequence[Token]) -> int | None:
    """The place of the brace that opens rows of `keys: value`, if the statement has any."""
    if tokens[0].text not in ("function", "output", "recode", "action", "transition"):
        return None
    braces = (place for place, token in enumerate(tokens) if token.text == "{")
    opener = next((place for place in braces if tokens[place - 1].type != "IN"), None)  # not a guard's
    return None if tokens[2].text == "=" else opener


def _closer(tokens: Sequence[Token], opener: int) -> int:
    depths = accumulate((token.text == "{") - (token.text == "}") for token in tokens[opener:])
    return opener + list(depths).index(0)


def is_unary(tokens: Sequence[Token], place: int) -> bool:
    return tokens[place].text in _SIGNS and not _ends_operand(tokens[place - 1])


def _ends_operand(token: Token) -> bool:
    return token.type in (*_NAMES, "NUMBER", "DATE") or token.text in CLOSERS.values()


def _is_spaced(tokens: Sequence[Token], place: int) -> bool:
    before, token = tokens[place - 1], tokens[place]
    if before.text in _TIGHT_AFTER or token.text in _TIGHT_BEFORE or continues_shape(token.span):
        return False
    if token.text in ("(", "[") and (before.type in _NAMES or before.text in _CALLED_KEYWORDS):
        return False
    if (before.text, token.text) == ("if", "("):
        return _ends_operand(tokens[place - 2])  # a loop's condition, not a choice
    return not is_unary(tokens, place - 1) or token.text in _SIGNS  # `+ -x` must not become `+-x`


def _argument_names(tokens: Sequence[Token]) -> Iterator[int]:
    """The places of names such as `sd` in `Normal(0, sd=1)`."""
    in_call = [False]
    for place, token in enumerate(tokens):
        if token.text in CLOSERS:
            in_call.append(token.text == "(" and tokens[place - 1].type in _NAMES)
        elif token.text in CLOSERS.values():
            in_call.pop()
        elif token.text == "=" and in_call[-1] and tokens[place - 2].text in ("(", ","):
            yield place - 1
