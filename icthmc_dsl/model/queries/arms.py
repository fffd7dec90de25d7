"""What tells a query's alternatives apart, so that a report can set them side by side."""

from collections.abc import Hashable, Iterable, Sequence

from icthmc_dsl.records import dataclass


@dataclass(frozen=True)
class Arms:
    variables: frozenset[str] = frozenset()  # the loop's that `with` or `do` use, and covariates after `by`
    changes: str = ""  # the `with` and `do` of the condition, as written
    common: Hashable = None  # equal for queries that differ in nothing else

    @classmethod
    def joined(cls, parts: Sequence["Arms"], by: Iterable[str]) -> "Arms":
        variables = frozenset(by).union(*(each.variables for each in parts))
        changes = dict.fromkeys(each.changes for each in parts if each.changes)
        return cls(variables, "; ".join(changes), parts[0].common)
