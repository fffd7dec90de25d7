"""Where the lines of a statement begin, judging by its tokens alone."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from itertools import accumulate, pairwise

from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.builder import Token
from icthmc_dsl.syntax.date_shapes import continues_shape
from icthmc_dsl.syntax.spacing import is_unary, table_start
from icthmc_dsl.syntax.tokens import CLOSERS, NEWLINE

INDENT = "  "
WIDEST_LINE = 110  # as for the Python source
SHORT_BRACKET = 40  # splitting one of these, such as an interval, costs more clarity than it gains
_JOINTS = (("for", "|", "or", "and"), ("+", "-"))  # where to split a bracket that is no list, best first


@dataclass
class _Bracket:
    """All its numbers are places among the statement's tokens."""

    opener: int
    closer: int = 0
    own: list[int] = field(default_factory=list)  # the tokens directly inside
    inner: list["_Bracket"] = field(default_factory=list)
    entries: list[int] = field(default_factory=list)  # where each but the first begins
    must_split: bool = False


def line_starts(tokens: Sequence[Token], spaced: Sequence[bool]) -> set[int]:
    widths = (len(token.text or ",") + space for token, space in zip(tokens, spaced, strict=True))
    offsets = [0, *accumulate(widths)]
    return set(_split(0, len(tokens), _brackets(tokens), 0, offsets))


def _split(begin: int, end: int, brackets: list[_Bracket], depth: int, offsets: list[int]) -> Iterator[int]:
    """Splits the brackets that need it, or else the widest one of a line that is too long."""

    def width(bracket: _Bracket) -> int:
        return offsets[bracket.closer] - offsets[bracket.opener + 1]

    chosen = [bracket for bracket in brackets if bracket.must_split]
    if not chosen and depth * len(INDENT) + offsets[end] - offsets[begin] > WIDEST_LINE:
        chosen = [bracket for bracket in sorted(brackets, key=width)[-1:] if width(bracket) > SHORT_BRACKET]
    for bracket in chosen:
        edges = [bracket.opener + 1, *bracket.entries, bracket.closer]
        waiting = bracket.inner[::-1]
        yield from edges
        for first, after in pairwise(edges):
            inner = []
            while waiting and waiting[-1].opener < after:
                inner.append(waiting.pop())
            yield from _split(first, after, inner, depth + 1, offsets)


def _brackets(tokens: Sequence[Token]) -> list[_Bracket]:
    stack = [_Bracket(-1)]
    table = table_start(tokens)
    for place, token in enumerate(tokens):
        if token.text in CLOSERS:
            stack.append(_Bracket(place))
        elif token.text in CLOSERS.values():
            bracket = stack.pop()
            bracket.closer = place
            _divide(bracket, tokens, is_table=bracket.opener == table)
            stack[-1].inner.append(bracket)
        else:
            stack[-1].own.append(place)
    return stack[0].inner


def _divide(bracket: _Bracket, tokens: Sequence[Token], is_table: bool) -> None:
    in_loop = False
    has_value = not is_table
    for place in bracket.own:
        token = tokens[place]
        in_loop |= token.text == "for" and token.type != "NAME"
        has_value |= token.text == ":"
        if token.type == NEWLINE or (token.text == "," and has_value and not in_loop):
            bracket.entries.append(place + 1)
            bracket.must_split |= in_loop  # only a line end can stop a loop
            in_loop = False
            has_value = not is_table
    bracket.must_split |= any(inner.must_split for inner in bracket.inner)
    bracket.must_split |= is_table and tokens[0].text == "output" and bool(bracket.entries)
    if not bracket.entries and tokens[bracket.opener].text != "{":  # in braces, a line end ends the entry
        bracket.entries = _joints(bracket, tokens)


def _joints(bracket: _Bracket, tokens: Sequence[Token]) -> list[int]:
    operators = [p for p in bracket.own if tokens[p].type != "NAME" and not is_unary(tokens, p)]
    operators = [place for place in operators if not continues_shape(tokens[place].span)]
    choices = ([place for place in operators if tokens[place].text in texts] for texts in _JOINTS)
    return next(filter(None, choices), [])
