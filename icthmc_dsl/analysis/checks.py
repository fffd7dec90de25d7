"""Mistakes that show only in a whole specification."""

import math
from collections.abc import Iterator, Sequence

from icthmc_dsl.analysis.by_type import ByType
from icthmc_dsl.analysis.scope import Namespace
from icthmc_dsl.diagnostics import Diagnostic, Span
from icthmc_dsl.diagnostics.catalogue.actions import average_after_plan
from icthmc_dsl.diagnostics.catalogue.exact import marks_without_exact
from icthmc_dsl.diagnostics.catalogue.width import unknown_for_each_state
from icthmc_dsl.model.queries.compound import AnyQuery
from icthmc_dsl.model.queries.questions import AVERAGE, SHARE
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.syntax import statements as st


def check_whole(specification: Specification, by_type: ByType, namespace: Namespace) -> Iterator[Diagnostic]:
    if not (by_type[st.Exact] or by_type[st.Broken]):
        yield from map(marks_without_exact, _entry_marks(specification)[:1])
    if by_type[st.Assume] and not namespace.ties_transitions and specification.chain.has_wide_transitions:
        yield unknown_for_each_state(by_type[st.Assume][0].span)
    yield from averages_after_plans(specification.queries, specification)


def averages_after_plans(queries: Sequence[AnyQuery], specification: Specification) -> list[Diagnostic]:
    """A `do` line with a loop may be meant to go on for ever, but it has a last time."""
    if "average-after-plan" in specification.allowed:
        return []
    plans = [each for each in specification.decisions if each.loop.bindings]
    return [
        average_after_plan(part.asked.span, plan.name, plan.span.line)
        for plan in plans[:1]
        for query in queries
        for part in query.parts
        if part.asked.kind in (SHARE, AVERAGE) or part.asked.times == (math.inf,)
    ]


def _entry_marks(specification: Specification) -> list[Span]:
    marks = [each.span for each in specification.observations if each.is_entry is not None]
    return [specification.columns["entry"].span, *marks] if specification.has_entry_column else marks
