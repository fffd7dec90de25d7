"""Turns the place where the parser stopped into one message in the user's terms."""

from difflib import get_close_matches
from itertools import accumulate

from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue import syntax
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.syntax.builder import Token
from icthmc_dsl.syntax.grammar import literals, statement_keywords
from icthmc_dsl.syntax.statements import Broken
from icthmc_dsl.syntax.tokens import NEWLINE, Sentence
from icthmc_dsl.syntax.unsupported import unsupported

END = "$END"
_ARITHMETIC = {"+", "-", "*", "/", "^"}
_QUESTIONS = ("P", "E", "average", "quantile", "log_evidence", "likeliest")
QUERY_WORDS = (*_QUESTIONS, "mean", "total", "tipping")  # each is a keyword only before a bracket


def explain(
    sentence: Sentence, tokens: list[Token], place: int, accepted: set[str], is_request: bool = False
) -> Diagnostic:
    """In Python a request stands alone."""
    first = tokens[0]
    begin = 0 if is_request else 3 if first.text == "query" and place >= 3 else None
    if begin is not None and _lacks_question(tokens, begin, place):
        place = begin
        accepted = {literals()[word] for word in QUERY_WORDS}
    found = tokens[place]
    signs = sorted(text for text, terminal in literals().items() if terminal in accepted)
    if begin is not None and (kind := unsupported(tokens[begin:], place - begin)):
        return syntax.unsupported_query(found.span, kind)
    if found.type == "STRAY":
        return _stray(found, tokens[place - 1])
    if place == 0 and "states" in signs:
        return syntax.unknown_statement(found.span, found.text, signs)
    if found.type == END and sentence.unclosed:
        return syntax.unclosed_bracket(sentence.unclosed[-1].span, sentence.unclosed[-1].text)
    may_list_times = first.text == "do"
    if (
        found.text == ","
        and not may_list_times
        and tokens[place - 1].type == tokens[place + 1].type == "NUMBER"
    ):
        comma = _decimal_comma(tokens, place)
        return syntax.decimal_comma(tokens[comma].span, tokens[comma - 1].text, tokens[comma + 1].text)
    if found.type == "NUMBER" and "NAME" in accepted:
        return syntax.number_as_name(found.span, found.text)
    return syntax.unexpected(found.span, found.text, _wanted(signs, accepted), signs, first.text)


def _lacks_question(tokens: list[Token], begin: int, place: int) -> bool:
    """Whether the first word is to blame, as in `p(ill at 3)`, though it could have begun a number."""
    if place == begin:
        return True
    if tokens[begin].type != "NAME" or (tokens[begin].text in QUERY_WORDS and tokens[begin + 1].text == "("):
        return False
    depths = accumulate((token.text == "(") - (token.text == ")") for token in tokens[begin + 1 : place])
    return all(depths)


def _decimal_comma(tokens: list[Token], place: int) -> int:
    """In `[0,1, 0,2]` the parser stops at the one comma that is right."""
    is_second = place > 3 and [token.type for token in tokens[place - 3 : place : 2]] == ["NUMBER"] * 2
    is_tight = is_second and tokens[place - 2].span.end == tokens[place - 1].span.column
    return place - 2 if is_tight and tokens[place - 2].text == "," else place


def _stray(found: Token, previous: Token) -> Diagnostic:
    if found.text == '"':
        return syntax.unclosed_quote(found.span)
    if found.text == "." and previous.type == "NUMBER":
        return syntax.number_ends_in_dot(previous.span.to(found.span), previous.text)
    return syntax.stray_character(found.span, found.text)


def _wanted(signs: list[str], accepted: set[str]) -> list[str]:
    """What could come next, less what could merely prolong an expression."""
    if "NUMBER" in accepted:
        return ["a number", "a name"]
    if accepted == {"STRING"}:
        return ["a path in quotes"]
    if "^" in signs:
        signs = [sign for sign in signs if sign not in _ARITHMETIC and sign not in ("(", "[")]
    wanted = ["a name"] * ("NAME" in accepted) + [f"`{sign}`" for sign in signs]
    return wanted + ["the end of the line"] * bool(accepted & {END, NEWLINE} or not wanted)


def salvage(sentence: Sentence) -> Broken:
    first, last = sentence.tokens[0], sentence.tokens[-1]
    keyword = "".join(get_close_matches(first.text.lower(), statement_keywords(), n=1))
    words = frozenset(
        composed(token.text.strip('"')) for token in sentence.tokens if token.type in ("NAME", "STRING")
    )
    return Broken(first.span.to(last.span), keyword, words)
