"""Questions that depend on a query's variables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import numpy as np

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.model.arrays import Bools, Ints
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.model.formulas.loops import Frame, Listing
from icthmc_dsl.model.queries.events import All, Formula, Not, Visit
from icthmc_dsl.model.queries.questions import Event, Question
from icthmc_dsl.records import dataclass


class Template(ABC):
    @abstractmethod
    def questions(self, frame: Frame, size: int) -> tuple[tuple[Question, ...], Ints]:
        """The distinct questions on `size` states, and which of them each line of the frame asks."""


def _combinations(frame: Frame, variables: Iterable[str]) -> tuple[Frame, Ints]:
    """A line for each combination of the variables' values, and the one that each line has."""
    keys = np.zeros(frame.size, dtype=np.int64)
    examples = np.arange(min(frame.size, 1))
    for name in variables:
        codes = np.unique(frame.values[name], return_inverse=True)[1]
        _, examples, keys = np.unique(keys * frame.size + codes, return_index=True, return_inverse=True)
    return frame.take(examples), keys


@dataclass(frozen=True, eq=False)
class OfSets(Template):
    """A question about sets of states. `build` takes a line of members for each set, then `indices`."""

    sets: tuple[Listing, ...]
    variables: tuple[str, ...]
    build: Callable[..., Question]
    indices: tuple[Expression, ...] = ()  # of a transition
    span: Span | None = None  # of those

    def questions(self, frame: Frame, size: int) -> tuple[tuple[Question, ...], Ints]:
        examples, keys = _combinations(frame, self.variables)
        if (
            count := examples.size * (len(self.sets) + bool(self.indices))
        ) * size > limits.MOST_PAYOFF_ENTRIES:
            raise ModelError(limits.too_many_questions(self.span or self.sets[0].span, count, size))
        members = np.zeros((len(self.sets), examples.size, size), dtype=bool)
        for own, states in zip(members, self.sets, strict=True):
            own[tuple(states.expand(examples))] = True
        indices = examples.indices(self.indices, self.span).T.tolist() if self.span else ()
        return tuple(map(self.build, members.swapaxes(0, 1), *indices)), keys


@dataclass(frozen=True)
class Place:
    """A visit to the set numbered `states`, or to the states outside it."""

    states: int
    first: int
    last: int
    is_outside: bool = False
    within: int | None = None  # the set that the chain must keep to until then
    excludes_last: bool = False


@dataclass(frozen=True)
class Shape:
    """A formula that awaits its sets: all of the parts hold, or, if `is_negated`, not all."""

    parts: tuple["Shape | Place", ...]
    is_negated: bool = False


def event_of(shape: Shape | Place, span: Span, sets: Bools) -> Event:
    return Event(_filled(shape, sets), span)


def _filled(shape: Shape | Place, sets: Bools) -> Formula:
    if isinstance(shape, Place):
        states = sets[shape.states] ^ shape.is_outside
        barred = None if shape.within is None else ~(states | sets[shape.within])
        return Visit(states, shape.first, shape.last, barred, shape.excludes_last)
    parts = [_filled(part, sets) for part in shape.parts]
    whole = parts[0] if len(parts) == 1 else All(frozenset(parts))
    if not shape.is_negated:
        return whole
    return whole.operand if isinstance(whole, Not) else Not(whole)
