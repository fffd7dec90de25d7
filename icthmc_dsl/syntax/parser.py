"""Feeds each statement to the LALR parser, deciding on the way which words are keywords."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from lark import UnexpectedToken

from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.syntax.builder import Token
from icthmc_dsl.syntax.expressions import Node
from icthmc_dsl.syntax.grammar import lark_parser, literals
from icthmc_dsl.syntax.mistakes import END, explain, salvage
from icthmc_dsl.syntax.queries import Request
from icthmc_dsl.syntax.tokens import Sentence, sentences, tokenise

# `not`, `ever`, `always` and `time` stand where a name could. Before one of these, they are that name.
_AFTER_A_NAME = {"at", "during", "in", "[", "<", "<=", "=", "!=", ">=", ">"}


@dataclass(frozen=True)
class Document:
    statements: tuple[Node, ...]
    comments: tuple[Token, ...]
    diagnostics: tuple[Diagnostic, ...]  # one for each `Broken` statement


def parse(text: str, file: str = "<text>") -> Document:
    lines = list(tokenise(text, file))
    statements, diagnostics = [], []
    for sentence in sentences(lines):
        try:
            statements.append(_parse(sentence, "statement"))
        except ModelError as mistake:
            statements.append(salvage(sentence))
            diagnostics += mistake.diagnostics
    comments = (token for line in lines for token in line[-2:] if token.type == "COMMENT")
    return Document(tuple(statements), tuple(comments), tuple(diagnostics))


def parse_request(text: str, file: str) -> Request:
    """What would follow `query NAME =`. Raises ModelError."""
    return _parse(_fragment(text, file), "request")


def parse_expression(text: str, file: str) -> Node:
    """Raises ModelError."""
    return _parse(_fragment(text, file), "sum")


def _fragment(text: str, file: str) -> Sentence:
    parts = list(sentences(list(tokenise(text, file))))
    if not parts:
        return Sentence([Token(END, "", Span(file, text, 1, 1, 1))])
    tokens = [token for part in parts for token in part.tokens]
    return Sentence(tokens, parts[-1].unclosed, max(part.depth for part in parts))


def _parse(sentence: Sentence, start: str) -> Any:
    if sentence.depth > limits.DEEPEST_NESTING:
        raise ModelError(limits.nested_too_deep(sentence.tokens[0].span))
    parser: Any = lark_parser().parse_interactive("", start=start)
    last, keywords = sentence.tokens[-1].span, literals()
    tokens = [*sentence.tokens, Token(END, "", last._replace(column=last.end, end=last.end + 1))]
    for place, token in enumerate(tokens):
        if token.type == "NAME" and token.text in keywords:
            token = _as_keyword_or_name(token, tokens[place + 1], parser.choices())
        try:
            result = parser.feed_token(token)
        except UnexpectedToken:
            raise ModelError(explain(sentence, tokens, place, parser.accepts())) from None
    return result


def _as_keyword_or_name(word: Token, following: Token, choices: Container[str]) -> Token:
    keyword = literals()[word.text]
    reads_as_name = following.text in _AFTER_A_NAME and (word.text, following.text) != ("time", "in")
    if keyword not in choices or ("NAME" in choices and reads_as_name):
        return word
    return Token(keyword, word.text, word.span)
