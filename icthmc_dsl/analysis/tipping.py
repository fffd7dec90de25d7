"""The query that stands inside `tipping(...)`."""

from dataclasses import replace

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import chain
from icthmc_dsl.diagnostics.catalogue import tipping as messages
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax.traversal import nodes_in


def without_tipping(request: qu.Request) -> qu.Request:
    """The request whose verdict is asked about, or else the request itself. Raises ModelError."""
    if isinstance(request.formula, qu.Tipping):
        inner = request.formula.request
        if not inner.threshold:
            raise ModelError(messages.no_threshold(request.formula.span))
        if request.threshold:
            raise ModelError(messages.threshold_outside(request.threshold.span))
        if inner.loop:
            raise ModelError(messages.loop_inside(inner.loop.span))
        if inner.by and request.by:
            raise ModelError(chain.stated_twice(request.by[0].span, "`by`", inner.by[0].span))
        request = replace(
            request, formula=inner.formula, threshold=inner.threshold, by=inner.by or request.by
        )
    for node in nodes_in([request.formula]):
        if isinstance(node, qu.Tipping):
            raise ModelError(messages.as_part(node.span))
    return request
