"""From a marked tree to an ordinary one."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from icthmc_dsl.analysis.fitting.drift import Drift
from icthmc_dsl.analysis.fitting.marks import Fitted, Form, Place, Reference, variable_name
from icthmc_dsl.analysis.fitting.nodes import Computed, Resolved, Slot
from icthmc_dsl.analysis.fitting.rewriting import rewritten
from icthmc_dsl.analysis.readings.vectors import as_correlation, product_of_sds
from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.fitting import Scale
from icthmc_dsl.model.formulas.expression import Expression, Variable, operation, simplify
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st

_MARKED = (st.Rate, st.Transition, st.Initial, st.Output, st.Action)
_ONLY_RANGES = (st.Constraint, st.Spread)


@dataclass(frozen=True, eq=False)
class Realisation:
    values: Sequence[Fraction] | None = None  # None leaves the fitted numbers as variables
    keeps_ranges: bool = False  # of the other numbers; else they are at their estimates
    drift: Drift | None = None
    probes: Sequence[tuple[float, ...]] = ()  # for each fitted number, as in `Slot`

    def statements(self, marked: Sequence[ex.Node]) -> list[ex.Node]:
        kept = (each for each in marked if self.keeps_ranges or not isinstance(each, _ONLY_RANGES))
        return [self.of(each) if isinstance(each, _MARKED) else each for each in kept]

    def of(self, node: ex.Node) -> Any:
        return rewritten(node, self._changed)

    def _changed(self, node: ex.Node) -> ex.Node | None:
        match node:
            case Fitted():
                value = (
                    Variable(variable_name(node.number)) if self.values is None else self.values[node.number]
                )
                return Resolved(node.span, value)
            case Slot(value=Fitted(number=k)):
                scale = self.drift.numbers[k].scale if self.drift else Scale.PLAIN
                value = self.of(Place(node.span, node.value, Form.PARAMETER, scale, is_fitted=True))
                return replace(node, value=value, probes=self.probes[k] if self.probes else ())
            case Reference() if self.keeps_ranges and not node.is_fitted:
                return node.written
            case Reference() if node.indices:
                sources = tuple(map(self.of, (*node.indices, *node.members)))
                return Computed(node.span, sources, partial(_member, node.keys, node.span))
            case Reference():
                return self.of(node.members[0])
            case Place() if self.drift and node.variances:
                return self._drifting_correlation(node, self.drift)
            case Place() if self.drift and node.is_fitted:
                return self._drifting(node, self.drift)
            case Place() if self.keeps_ranges:
                return self.of(node.value)
            case Place():
                centre = self.of(estimate_in(node.value))
                return st.Fixed(node.span, centre) if node.form is Form.AMOUNT else centre
        return None

    def _drifting(self, place: Place, drift: Drift) -> ex.Node:
        symbolic = Realisation(keeps_ranges=True)
        span, value = place.span, place.value
        written: Any = (value.interval.low, value.interval.high) if isinstance(value, st.Within) else None
        ends: list[ex.Node] = [
            Computed(span, (symbolic.of(end),), partial(drift.limit, place.scale, sign, span))
            for end, sign in zip(written or [estimate_in(value)] * 2, (-1, 1), strict=True)
        ]
        if isinstance(value, st.Margin):
            margin = self.of(value.margin)
            ends = [
                Computed(span, (end, margin), partial(_beyond, sign, value.is_percent, place.scale, span))
                for end, sign in zip(ends, "-+", strict=True)
            ]
        if place.form is Form.CHANCE:
            return ex.Vector(span, tuple(ends))
        return st.Within(span, ex.Interval(span, *ends), self.of(estimate_in(value)))

    def _drifting_correlation(self, place: Place, drift: Drift) -> ex.Node:
        """A covariance at its limit, beside variances at theirs, is often not positive definite."""
        span = place.span
        whole = ex.Infix(span, ("/",), (place.value, product_of_sds(*place.variances)))
        symbolic = Realisation(keeps_ranges=True).of(whole)
        ends = (Computed(span, (symbolic,), partial(drift.correlation_limit, sign, span)) for sign in (-1, 1))
        return as_correlation(ex.Vector(span, tuple(ends)))


def estimate_in(value: ex.Node) -> Any:
    """None if the range has none."""
    match value:
        case st.Fixed():
            return value.value
        case st.Margin():
            return value.centre
        case st.Within():
            return value.estimate
        case st.Hull() | ex.Vector():
            return None
    return value


def _member(keys: Sequence[tuple[int, ...]], span: Span, *parts: Expression) -> Expression:
    """`parts` are the indices and then the members. Outside the family it has no value."""
    indices = tuple(map(simplify, parts[: len(keys[0])]))
    members = parts[len(keys[0]) :]
    chosen: Expression = operation(["/"], [Fraction(0), Fraction(0)], span)
    if all(isinstance(index, Fraction) for index in indices):
        return dict[Any, Expression](zip(keys, members, strict=True)).get(indices, chosen)
    for key, member in zip(keys, members, strict=True):
        tests = [operation(["="], [index, Fraction(k)], span) for index, k in zip(indices, key, strict=True)]
        chosen = operation(["if"], [operation(["and"] * (len(tests) - 1), tests, span), member, chosen], span)
    return chosen


def _beyond(
    sign: str, is_percent: bool, scale: Scale, span: Span, end: Expression, margin: Expression
) -> Expression:
    """A stated margin, outside a limit."""

    def build(name: str, *operands: Expression) -> Expression:
        return operation([name], operands, span)

    if is_percent:
        margin = build("*", build("abs", end), build("/", margin, Fraction(100)))
    end = build(sign, end, margin)
    end = end if scale is Scale.PLAIN else build("max", end, Fraction(0))
    return simplify(build("min", end, Fraction(1)) if scale is Scale.LOGIT else end)
