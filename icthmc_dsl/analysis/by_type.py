"""A model's statements, sorted by their type."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from icthmc_dsl.analysis.scope import Namespace
from icthmc_dsl.diagnostics.catalogue import names
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Node

ByType = defaultdict[type, list[Any]]


def at_most_one(statements: Sequence[Node], keyword: str, namespace: Namespace) -> Any:
    namespace.diagnostics += [
        names.duplicate_statement(s.span, keyword, statements[0].span) for s in statements[1:]
    ]
    return statements[0] if statements else None


def is_broken(keyword: str, by_type: ByType) -> bool:
    return any(statement.keyword in (keyword, "") for statement in by_type[st.Broken])
