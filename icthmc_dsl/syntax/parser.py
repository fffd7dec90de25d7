"""Feeds each statement to the LALR parser, deciding on the way which words are keywords."""

from collections.abc import Container, Iterator
from itertools import pairwise
from typing import Any

from lark import UnexpectedToken

from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.builder import Token
from icthmc_dsl.syntax.expressions import Node
from icthmc_dsl.syntax.grammar import lark_parser, literals
from icthmc_dsl.syntax.mistakes import END, QUERY_WORDS, explain, salvage
from icthmc_dsl.syntax.queries import Request
from icthmc_dsl.syntax.tokens import JOINING_WORDS, NEWLINE, Sentence, sentences, tokenise

# `not`, `ever`, `always` and `time` stand where a name could. Before one of these, they are that name.
_AFTER_A_NAME = {"at", "during", "in", "[", "<", "<=", "=", "!=", ">=", ">"}
_AFTER_A_SET = {"", ",", ":", ")", "}", "|", "->", "until", "after", "for"}  # likewise, for `not`


@dataclass(frozen=True)
class Document:
    statements: tuple[Node, ...]
    comments: tuple[Token, ...]
    diagnostics: tuple[Diagnostic, ...]  # at least one for each `Broken` statement
    sentences: tuple[Sentence, ...]  # the tokens of each statement, with keywords told from names


def parse(text: str, file: str = "<text>") -> Document:
    lines = list(tokenise(text, file))
    statements = []
    diagnostics = []
    parts = tuple(sentences(lines))
    for sentence in parts:
        try:
            statements.append(_parse(sentence, "statement"))
        except ModelError as mistake:
            statements.append(salvage(sentence))
            diagnostics += [*mistake.diagnostics, *_in_later_entries(sentence, mistake.diagnostics[0])]
    comments = (token for line in lines for token in line[-2:] if token.type == "COMMENT")
    return Document(tuple(statements), tuple(comments), tuple(diagnostics), parts)


def _in_later_entries(sentence: Sentence, first: Diagnostic) -> Iterator[Diagnostic]:
    """In braces, each line after the one with a mistake is tried on its own."""
    tokens = sentence.tokens
    texts = [token.text for token in sentence.tokens]
    if sentence.unclosed or "{" not in texts or texts[-1] != "}":
        return
    ends = [place for place, token in enumerate(tokens) if token.type == NEWLINE]
    for begin, end in pairwise([*ends, len(tokens) - 1]):
        entry = tokens[begin + 1 : end]
        if entry and entry[0].span.line > first.line:
            try:
                _parse(
                    Sentence([*tokens[: texts.index("{") + 1], *entry, tokens[-1]], [], sentence.depth),
                    "statement",
                )
            except ModelError as mistake:
                yield from (found for found in mistake.diagnostics if found.line > first.line)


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
    last = sentence.tokens[-1].span
    keywords = literals()
    tokens = [*sentence.tokens, Token(END, "", last._replace(column=last.end, end=last.end + 1))]
    taken = list(sentence.tokens)
    for place, token in enumerate(tokens):
        if token.type == "NAME" and token.text in keywords:
            token = taken[place] = _as_keyword_or_name(token, tokens[place + 1], parser.choices())
        try:
            result = parser.feed_token(token)
        except UnexpectedToken:
            raise ModelError(explain(sentence, tokens, place, parser.accepts(), start == "request")) from None
    sentence.tokens = taken
    return result


def _as_keyword_or_name(word: Token, following: Token, choices: Container[str]) -> Token:
    keyword = literals()[word.text]
    reads_as_name = following.text in _AFTER_A_NAME and (word.text, following.text) != ("time", "in")
    if word.text in ("if", "jumps", *QUERY_WORDS):
        reads_as_name = following.text != "("
    elif word.text == "not":
        reads_as_name |= following.text in _AFTER_A_SET or following.type == NEWLINE
    if word.text == "in":  # only after `+=` could a name stand there too
        reads_as_name = False
    if word.text == "where":
        begins_condition = following.type in ("NAME", "STRING", "NUMBER") or following.text == "("
        reads_as_name = not begins_condition or following.text in JOINING_WORDS
    if keyword not in choices or ("NAME" in choices and reads_as_name):
        return word
    return Token(keyword, word.text, word.span)
