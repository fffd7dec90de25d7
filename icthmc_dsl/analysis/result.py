"""What an analysis found, and the further queries that it can take."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from icthmc_dsl.analysis.checks import averages_after_plans
from icthmc_dsl.analysis.queries import query
from icthmc_dsl.analysis.replacements import replaced_names
from icthmc_dsl.analysis.scope import Namespace
from icthmc_dsl.analysis.suppressions import Suppressions
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span, raise_errors
from icthmc_dsl.model.queries.compound import AnyQuery
from icthmc_dsl.model.queries.magnitudes import longest_horizon
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.system import System
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import parse_request
from icthmc_dsl.syntax.expressions import Node


@dataclass(frozen=True, eq=False)
class Analysis:
    diagnostics: tuple[Diagnostic, ...]  # in the order of the text
    statements: Sequence[Node]
    suppressions: Suppressions
    _unchecked: Specification  # has gaps where there are errors
    _namespace: Namespace
    skipped: Mapping[str, Diagnostic]  # the imported properties that we cannot answer, and why
    file: str
    _again: Callable[..., "Analysis"] | None = None  # the same text, given further constants to vary

    @property
    def specification(self) -> Specification:
        """Raises ModelError if there are errors."""
        raise_errors(self.diagnostics)
        return self._unchecked

    @property
    def declarations(self) -> dict[str, Span]:
        return {name: symbol.span for name, symbol in self._namespace.symbols.items()}

    @property
    def system(self) -> System | None:
        return self._namespace.system

    @property
    def imported_names(self) -> Iterable[str]:
        return self._namespace.imported.keys()

    @property
    def is_partial(self) -> bool:
        """Whether the search stopped at states that settle the queries. It then serves for nothing else."""
        return self.system is not None and self.system.explored_while is not None

    def whole(self) -> "Analysis":
        return self._again() if self._again and self.is_partial else self

    def ready_for(self, text: str) -> "Analysis":
        """One that can take this query: rates must know which constants a `with` may replace."""
        if not isinstance(text, str) or "with" not in text or text in self.skipped:
            return self
        if any(each.name == text for each in self.specification.queries):
            return self
        namespace = self._namespace
        replaced = replaced_names([parse_request(text, "<query>")]) - namespace.covariates.keys()
        return self._again(replaced=replaced) if self._again and replaced - namespace.varied else self

    def query(self, text: str, name: str = "query") -> AnyQuery:
        """One more query, such as `P(worn at 3)`, or the name of one in the text. Raises ModelError.

        The analysis must be `ready_for` it.
        """
        if not isinstance(text, str):
            raise TypeError(f"a query is text, not a {type(text).__name__}")
        if stated := [each for each in self.specification.queries if each.name == text]:
            return stated[0]
        if text in self.skipped:
            raise ModelError(replace(self.skipped[text], severity="error"))
        namespace = replace(self._namespace.as_declared(), diagnostics=[], undeclared={})
        result = namespace.attempt(query, parse_request(text, "<query>"), name, namespace)
        if result is None:
            raise ModelError(*namespace.diagnostics)
        if mistakes := averages_after_plans([result], self.specification):
            raise ModelError(*mistakes)
        return result.with_horizon(longest_horizon(self.specification.chain))
