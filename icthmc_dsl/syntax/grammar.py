"""The LALR parsers made from grammar/, and the words and signs that they know."""

import re
from collections.abc import Mapping
from functools import cache
from pkgutil import get_data
from types import SimpleNamespace

from lark import Lark

from icthmc_dsl.syntax.builder import RULES, Rule
from icthmc_dsl.syntax.cache_folder import cache_folder


@cache
def lark_parser() -> Lark:
    return cached_parser("icm.lark", "grammar.cache", ["statement", "request", "sum"], RULES)


def cached_parser(grammar: str, cache_name: str, starts: list[str], rules: Mapping[str, Rule]) -> Lark:
    # Building the tables takes ten times as long as loading them. Lark rebuilds a stale or torn file.
    folder = cache_folder()
    return Lark(
        (get_data("icthmc_dsl.grammar", grammar) or b"").decode(),
        parser="lalr",
        lexer="basic",
        start=starts,
        keep_all_tokens=True,
        transformer=SimpleNamespace(**rules),
        cache=str(folder / cache_name) if folder else False,
    )


@cache
def literals() -> dict[str, str]:
    return literals_of(lark_parser())


@cache
def literals_of(parser: Lark) -> dict[str, str]:
    """The terminal for each keyword and sign."""
    return {t.pattern.value: t.name for t in parser.terminals if t.pattern.type == "str"}


@cache
def statement_keywords() -> frozenset[str]:
    first = lark_parser().parse_interactive("", start="statement").choices()
    return frozenset(text for text, terminal in literals().items() if terminal in first)


@cache
def token_pattern() -> re.Pattern[str]:
    return pattern_of(lark_parser(), MISSPELT=r"=>|==|=<|<>|-->|\*\*")


def pattern_of(parser: Lark, **before_signs: str) -> re.Pattern[str]:
    """Matches at any place. What the grammar does not know is a STRAY."""
    terminals = sorted(parser.terminals, key=lambda terminal: -terminal.priority)
    patterns = {t.name: t.pattern.value for t in terminals if t.pattern.type == "re"}
    space = patterns.pop("SPACE")
    signs = sorted((text for text in literals_of(parser) if not text.isidentifier()), key=len, reverse=True)
    patterns |= {**before_signs, "SIGN": "|".join(map(re.escape, signs))}
    patterns |= {"END": r"\Z", "STRAY": "."}
    return re.compile(f"(?:{space})?(?:{'|'.join(f'(?P<{k}>{v})' for k, v in patterns.items())})")
