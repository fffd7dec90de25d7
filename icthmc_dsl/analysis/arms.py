"""The `with` and `do` of a query, set apart from the rest of it."""

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.queries.arms import Arms
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax.traversal import nodes_in, outline, words_in

_CHANGES = (qu.With, qu.Do)


def arms_of(question: qu.Question, request: qu.Request) -> Arms:
    """For one of the request's parts."""
    changes = (node for node in nodes_in([request.formula]) if isinstance(node, _CHANGES))
    used = words_in(each.value if isinstance(each, qu.With) else each.time for each in changes)
    bindings = request.loop.bindings if request.loop else ()
    others = [each for each in bindings if each.variable.text not in used]
    rest = filter(None, [request.formula, request.threshold, *request.by, *others])
    return Arms(
        frozenset(used & {each.variable.text for each in bindings}),
        ", ".join(_written(each.span) for each in question.given if isinstance(each, _CHANGES)),
        tuple(outline(rest, without=_CHANGES)),
    )


def _written(span: Span) -> str:
    if span.more_lines:
        return span.text[span.column - 1 :].strip() + " ..."
    return span.text[span.column - 1 : span.end - 1]
