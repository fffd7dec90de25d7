"""What a command or a call adds to a model's text."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from icthmc_dsl.analysis.scope import Namespace
from icthmc_dsl.data import open_text
from icthmc_dsl.diagnostics import Span
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import parse
from icthmc_dsl.syntax.expressions import Node
from icthmc_dsl.syntax.statements import Spread

PRISM_MODELS = (".prism", ".sm", ".pm", ".nm")  # the last two are then refused by their model type
PRISM_PROPERTIES = (".props", ".prop", ".csl", ".pctl")


class Source(NamedTuple):
    """A PRISM file to import."""

    path: Path
    span: Span  # where it is named
    holds_properties: bool

    @classmethod
    def by_ending(cls, path: Path, span: Span) -> "Source":
        return cls(path, span, path.suffix.lower() in PRISM_PROPERTIES)


@dataclass(frozen=True)
class Options:
    sources: tuple[Source, ...] = ()
    spread: str | None = None  # as in `10%`; it replaces a `spread` line
    queries: Collection[str] | None = None  # the only ones to keep

    @classmethod
    def of(
        cls, properties: str | PathLike[str] | None, spread: str | None, queries: str | Iterable[str] | None
    ) -> "Options":
        if not isinstance(spread, str | None):
            raise TypeError(f'a spread is text with a per cent sign, such as "10%", not {spread!r}')
        sources = () if properties is None else (Source(Path(properties), Span(str(properties)), True),)
        if queries is None:
            return cls(sources, spread)
        return cls(sources, spread, (queries,) if isinstance(queries, str) else tuple(queries))


def with_spread(statements: Sequence[Node], spread: str | None, namespace: Namespace) -> Sequence[Node]:
    if spread is None:
        return statements
    line = parse(f"spread {' '.join(spread.split())}", "<spread>")
    namespace.diagnostics += line.diagnostics
    return [*(each for each in statements if not isinstance(each, Spread)), *line.statements]


def read_model(path: Path, options: Options) -> tuple[str, Options]:
    """A PRISM file stands for an empty text that imports it. Raises ModelError."""
    span = Span(str(path))
    if path.suffix.lower() in (*PRISM_MODELS, *PRISM_PROPERTIES):
        return "", replace(options, sources=(Source.by_ending(path, span), *options.sources))
    with open_text(path, span) as file:
        return file.read(), options
