"""Parameters that use covariates or a `param`, and so get their values only later."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.expression import Expression, NoValue, Values, evaluate, spelling
from icthmc_dsl.model.outputs.distribution import Distribution, Fault, Rule, with_pieces
from icthmc_dsl.records import dataclass

_DIGITS = 11  # formulas are right to about 12


class BadRow(Exception):
    """A row's covariates give a parameter that is not allowed."""

    def __init__(self, row: int, cause: str, span: Span | None) -> None:
        self.row, self.cause, self.span = row, cause, span


class Stated(NamedTuple):
    """A formula as it was written."""

    expression: Expression
    by_state: Values
    unknowns: Mapping[str, Ints]  # by variable: the `param` that it is in each state
    side: int  # 0 if its least value stands for it, and 1 if its greatest


@dataclass(frozen=True, eq=False)
class Varying:
    expression: Expression
    covariates: tuple[str, ...]
    by_state: Values  # the loop variables that it uses
    name: str
    rule: Rule
    span: Span
    stated: Stated | None = None  # if it uses a `param`; `expression` is then an end of its range

    @property
    def as_stated(self) -> Stated:
        return self.stated or Stated(self.expression, self.by_state, {}, 0)

    def at(self, covariates: Mapping[str, Floats]) -> Floats:
        """Rows x states, or rows x 1 if the states share it. Without covariates there is no axis of rows."""
        return self._at(covariates) if self.covariates else self._without_covariates

    def pinned(self, parameters: Mapping[int, float]) -> "Varying":
        """At these values of its `param`s."""
        if not (stated := self.stated):
            return self
        values = {
            name: np.array([parameters[u] for u in own.tolist()]) for name, own in stated.unknowns.items()
        }
        return replace(self, expression=stated.expression, by_state={**stated.by_state, **values})

    @cached_property
    def _without_covariates(self) -> Floats:
        return self._at({})

    def _at(self, covariates: Mapping[str, Floats]) -> Floats:
        inputs = {**{name: covariates[name][:, None] for name in self.covariates}, **self.by_state}
        inputs = inputs or {"": np.zeros(1)}  # a range may be the same in every state
        grids = np.broadcast_arrays(*inputs.values())
        flat = {name: grid.ravel() for name, grid in zip(inputs, grids, strict=True)}
        try:
            value = evaluate(self.expression, flat, grids[0].size).reshape(grids[0].shape)
        except NoValue as failure:
            raise BadRow(
                failure.place // grids[0].shape[-1], failure.diagnostics[0].message, self.span
            ) from None
        if self.stated:  # the rounding of a `param` must not take a probability past 0 or 1
            value = np.where(np.asarray(self.rule.test(value)), value, value.round(_DIGITS) + 0.0)
        holds = np.isfinite(value) & np.asarray(self.rule.test(value))
        _check(Fault(self.name, self.rule.requirement, value, holds), self.span)
        return value


def is_same(low: Any, high: Any) -> bool:
    """Whether two ends are equal, whatever the covariates and each `param` may be."""
    if isinstance(low, Varying) and isinstance(high, Varying):
        first, last = low.as_stated, high.as_stated
        return spelling(first.expression) == spelling(last.expression) and all(
            (own == last.unknowns[name]).all() for name, own in first.unknowns.items()
        )
    return not varies((low, high)) and bool(np.all(low == high))


def formulas_in(item: Any) -> Iterator[Varying]:
    if isinstance(item, Varying):
        yield item
    for piece in _pieces(item):
        yield from formulas_in(piece)


def varies(item: Any) -> bool:
    """Whether a distribution, or a piece of one, holds a `Varying`."""
    return any(formulas_in(item))


def covariates_of(item: Any) -> set[str]:
    return {name for each in formulas_in(item) for name in each.covariates}


def _pieces(item: Any) -> Iterator[Any]:
    if isinstance(item, Distribution):
        yield from vars(item).values()
    elif isinstance(item, tuple | dict):
        yield from item.values() if isinstance(item, dict) else item


def rebuilt(
    item: Any, change: Callable[[Varying], Any], finish: Callable[[Any], None] = lambda _: None
) -> Any:
    """The same, with each `Varying` changed. `finish` sees each distribution that this alters."""
    if not varies(item):
        return item
    if isinstance(item, Varying):
        return change(item)
    result = with_pieces(item, lambda piece: rebuilt(piece, change, finish))
    if isinstance(result, Distribution):
        finish(result)
    return result


def bind(item: Any, covariates: Mapping[str, Floats]) -> Any:
    """The same, with an array in place of each `Varying`. Raises BadRow."""
    return rebuilt(item, lambda each: each.at(covariates), _check_faults)


def _check_faults(bound: Distribution) -> None:
    for fault in bound.faults():
        _check(fault, None)


def _check(fault: Fault, span: Span | None) -> None:
    if found := fault.first():
        raise BadRow(found[0], f"{fault.name} must be {fault.requirement}, but it is {found[1]:.12g}", span)
