"""Text as tokens, grouped into statements so that a mistake in one leaves the rest readable."""

import re
from collections.abc import Iterator
from dataclasses import field

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.builder import Token
from icthmc_dsl.syntax.grammar import literals, statement_keywords, token_pattern

NEWLINE = "_NEWLINE"
CLOSERS = {"(": ")", "[": "]", "{": "}"}
JOINING_WORDS = {"after", "and", "at", "discount", "during", "for", "if", "in", "or", "step", "until"}


def tokenise(text: str, file: str) -> Iterator[list[Token]]:
    """The tokens of each line, with a NEWLINE last. Every word is a NAME until the parser knows better."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")), start=1):
        yield list(_tokens_of_line(line, file, number))


def _tokens_of_line(line: str, file: str, number: int) -> Iterator[Token]:
    pattern = token_pattern()
    signs = literals()
    end = 0
    while (match := pattern.match(line, end)) and (kind := match.lastgroup or "END") != "END":
        begin, end = match.span(kind)
        # `\w` leaves out the combining marks that many scripts are written with.
        while kind == "NAME" and end < len(line) and f"_{line[end]}".isidentifier():
            end += 1
        text = line[begin:end]
        yield Token(
            signs[text] if kind == "SIGN" else kind, text, Span(file, line, number, begin + 1, end + 1)
        )
    yield Token(NEWLINE, "", Span(file, line, number, end + 1, end + 2))


@dataclass
class Sentence:
    """The tokens of one statement. Line ends remain only between the entries in braces."""

    tokens: list[Token] = field(default_factory=list)
    unclosed: list[Token] = field(default_factory=list)
    depth: int = 0

    def add(self, token: Token) -> None:
        if token.type == NEWLINE:
            self._end_line(token)
            return
        if token.text == "}":
            self._drop_separator()
        if token.text in CLOSERS:
            self.unclosed.append(token)
            self.depth = max(self.depth, len(self.unclosed))
        elif token.text in (")", "]", "}") and self.unclosed:
            self.unclosed.pop()
        self.tokens.append(token)

    def _end_line(self, token: Token) -> None:
        if self.unclosed and self.unclosed[-1].text == "{" and self.tokens[-1].text != "{":
            self._drop_separator()
            self.tokens.append(token)

    def _drop_separator(self) -> None:
        if self.tokens and self.tokens[-1].text in (",", ""):
            self.tokens.pop()


def sentences(lines: list[list[Token]]) -> Iterator[Sentence]:
    sentence = Sentence()
    for line in lines:
        goes_on = _goes_on(sentence, line)
        if sentence.tokens and not goes_on:
            yield sentence
            sentence = Sentence()
        for token in line:
            if token.type != "COMMENT":
                sentence.add(token)
    if sentence.tokens:
        yield sentence


def _goes_on(sentence: Sentence, line: list[Token]) -> bool:
    if not sentence.unclosed:
        return line[0].text == "{" or _continues_transition(sentence, line)
    is_premise = line[0].text == "do" and sentence.tokens[-1].text in ("|", ",")
    return is_premise or not _begins_statement(line)


def _continues_transition(sentence: Sentence, line: list[Token]) -> bool:
    if not sentence.tokens or sentence.tokens[0].text != "transition":
        return False
    return line[0].text == "when" or (line[0].text == "rate" and line[1].text in ("=", "in"))


def _begins_statement(line: list[Token]) -> bool:
    """Whether the line cannot go on inside a bracket, which must then have been left open."""
    return (
        line[0].text in statement_keywords()
        and line[1].type in ("NAME", "STRING", "NUMBER", "DATE")
        and line[1].text not in JOINING_WORDS
    )
