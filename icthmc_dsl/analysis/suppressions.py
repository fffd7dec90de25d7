"""Comments such as `# icm: allow tied-rows`, which suppress a warning on one line."""

import re
from collections.abc import Iterable, Iterator, Sequence

from icthmc_dsl.diagnostics import Diagnostic, Span
from icthmc_dsl.diagnostics.catalogue import warnings
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.builder import Token

_DIRECTIVE = re.compile(r"#\s*icm\s*:\s*(?P<verb>\w*)(?P<codes>[^#]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Suppressions:
    allowed: frozenset[tuple[str, int, str]]  # file, line and code
    mistakes: tuple[Diagnostic, ...]

    @classmethod
    def of(cls, comments: Sequence[Token]) -> "Suppressions":
        """A comment on a line of its own speaks of the first line after the comments."""
        alone = {c.span.line for c in comments if c.span.text.lstrip().startswith("#")}
        allowed = set()
        mistakes = []
        for comment in comments:
            for code, span in _codes(comment):
                line = span.line
                while line in alone:
                    line += 1
                if code in warnings.SILENCEABLE:
                    allowed.add((span.file, line, code))
                else:
                    mistakes.append(warnings.bad_allow(span, code))
        return cls(frozenset(allowed), tuple(mistakes))

    @property
    def codes(self) -> frozenset[str]:
        """Those allowed on any line."""
        return frozenset(code for _, _, code in self.allowed)

    def filter(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        return [d for d in diagnostics if (d.file, d.line, d.code) not in self.allowed]


def _codes(comment: Token) -> Iterator[tuple[str, Span]]:
    """A directive that names no code gives an empty one."""
    if not (directive := _DIRECTIVE.search(comment.text)):
        return
    words = list(re.finditer(r"[^\s,]+", directive["codes"]))
    if directive["verb"].lower() != "allow" or not words:
        yield "", comment.span
        return
    first = comment.span.column + directive.start("codes")
    for word in words:
        yield word[0], comment.span._replace(column=first + word.start(), end=first + word.end())
