"""Loops and lists, unrolled over arrays. Analysis and queries share them."""

from collections.abc import Sequence
from dataclasses import field
from fractions import Fraction
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits, names, numbers, systems
from icthmc_dsl.diagnostics.catalogue.wording import MOST_LISTED
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.chain.states import StateFamily, indexed_name
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    estimate,
    evaluate,
    evaluate_exactly,
    operate,
)
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.records import dataclass

# No name can contain a quote, so no loop variable can hide these.
SUBJECT, FIRST, LAST = '"subject"', '"first"', '"last"'
TIME = '"time"'  # in a rate, where it and FIRST stand among the covariates
LOCAL_ZERO, UTC_ZERO = '"zero"', '"zero in UTC"'  # a subject's time 0, in microseconds from 1970


@dataclass(frozen=True, eq=False)
class Frame:
    """Iterations side by side: for each variable, an array of numbers or of states."""

    size: int = 1
    values: dict[str, NDArray] = field(default_factory=dict)
    cohort: Cohort | None = None

    def take(self, iterations: Ints) -> "Frame":
        return type(self)(len(iterations), {k: v[iterations] for k, v in self.values.items()}, self.cohort)

    def evaluate(self, term: "Term") -> NDArray:
        if isinstance(term, int):
            return np.full(self.size, term)
        return (
            term.states(self) if isinstance(term, Lookup | Sole) else evaluate(term, self.values, self.size)
        )

    def evaluate_exactly(self, expression: Expression) -> list[Fraction]:
        return evaluate_exactly(expression, self.values, self.size)

    def indices(self, expressions: tuple[Expression, ...], span: Span) -> Ints:
        found = np.column_stack([self.evaluate(expression) for expression in expressions])
        is_wrong = (found != np.floor(found)) | (np.abs(found) >= 1e15)
        if is_wrong.any():
            raise ModelError(numbers.not_an_index(span, found[is_wrong][0]))
        return found.astype(np.int64)


@dataclass(frozen=True, eq=False)
class Lookup:
    """`q[i + 1]`."""

    family: StateFamily
    indices: tuple[Expression, ...]
    span: Span

    def states(self, frame: Frame) -> Ints:
        family = self.family
        indices = frame.indices(self.indices, self.span)
        states = family.find(indices)
        if (states < 0).any():
            ends = [family.name_at(0), family.name_at(-1)] if len(family.states) else ["nothing"] * 2
            missing = indexed_name(family.name, indices[states.argmin()].tolist())
            raise ModelError(names.index_outside_family(self.span, missing, *ends))
        return states


@dataclass(frozen=True, eq=False)
class Sole:
    """The one state of a set."""

    listed: "Listing"
    names: Sequence[str]
    is_initial: bool = False

    def states(self, frame: Frame) -> Ints:
        parents, states = self.listed.expand(frame)
        for iteration in np.flatnonzero(np.bincount(parents, minlength=frame.size) != 1)[:1]:
            held = states[parents == iteration]
            shown = [self.names[state] for state in held[:MOST_LISTED]]
            raise ModelError(systems.not_one_state(self.listed.span, shown, len(held), self.is_initial))
        return states


Term = Expression | int | Lookup | Sole  # a number, or a state


class Expansion(NamedTuple):
    """Several values for each iteration of a frame, in the frame's order."""

    parents: Ints
    values: NDArray


def _spread(counts: NDArray, span: Span) -> tuple[Ints, Ints]:
    """For so many children of each parent: each child's parent, and its place among the siblings."""
    check_count(counts.sum(), span)
    counts = counts.astype(np.int64, copy=False)
    parents = np.arange(len(counts)).repeat(counts)
    return parents, np.arange(len(parents)) - (counts.cumsum() - counts)[parents]


def check_count(count: float, span: Span) -> None:
    if not count <= limits.MOST_LOOP_VALUES:
        raise ModelError(limits.too_many_loop_values(span))


@dataclass(frozen=True, eq=False)
class Range:
    low: Expression
    high: Expression
    step: Expression
    span: Span

    def expand(self, frame: Frame) -> Expansion:
        low, step = frame.evaluate(self.low), frame.evaluate(self.step)
        if (step <= 0).any():
            raise ModelError(numbers.step_not_positive(self.span, step.min()))
        parents, places = _spread(np.maximum(self._whole_steps(frame) + 1, 0), self.span)
        values = low[parents] + places * step[parents]
        if (low % 1).any() or (step % 1).any():
            values = np.where(places > 0, self._tidy(values, low[parents], places), values)
        return Expansion(parents, values)

    def _whole_steps(self, frame: Frame) -> Floats:
        steps = operate(["-", "/"], [self.high, self.low, self.step], self.span)
        if isinstance(steps, Operation):
            # An end that is reached but for rounding, as in `last..last + 5`, is reached.
            count, error = estimate(steps, frame.values)
            if (error < 1e-6).all():
                return np.floor(count + error)
        return frame.evaluate(operate(["floor"], [steps], self.span))

    def _tidy(self, values: Floats, low: Floats, places: Ints) -> Floats:
        """The floats nearest to the values meant: 0.3 rather than 0.30000000000000004."""
        if isinstance(self.low, Fraction) and isinstance(self.step, Fraction):
            unit = self.low.denominator * self.step.denominator
            if (1 + abs(self.low) + self.step * len(places)) * unit < 2**53:
                return (int(self.low * unit) + places * int(self.step * unit)) / unit
        size = np.maximum(np.maximum(np.abs(values), np.abs(low)), 1e-300)
        unit = 10.0 ** np.clip(12 - np.floor(np.log10(size)), 0, 22)
        decimals = np.round(values * unit) / unit
        return np.where(np.abs(decimals - values) <= 2.0**-50 * size, decimals, values)


@dataclass(frozen=True, eq=False)
class ObservationTimes:
    span: Span

    def expand(self, frame: Frame) -> Expansion:
        assert frame.cohort is not None
        subjects, offsets = frame.values[SUBJECT], frame.cohort.offsets
        parents, places = _spread(offsets[subjects + 1] - offsets[subjects], self.span)
        times = frame.cohort.times[offsets[subjects][parents] + places]
        is_new = (places == 0) | (times != np.roll(times, 1))  # an exact entry may share its time
        return Expansion(parents[is_new], times[is_new])


@dataclass(frozen=True, eq=False)
class Outside:
    """The states, of `size`, that a listing leaves out."""

    listed: "Listing"
    size: int

    def expand(self, frame: Frame) -> Expansion:
        check_count(frame.size * self.size, self.listed.span)
        is_outside = np.ones((frame.size, self.size), dtype=bool)
        is_outside[tuple(self.listed.expand(frame))] = False
        return Expansion(*np.nonzero(is_outside))


@runtime_checkable
class Selection(Protocol):
    """Some states for each iteration."""

    def expand(self, frame: Frame) -> Expansion: ...


@dataclass(frozen=True, eq=False)
class Entry:
    value: Term | Ints | Selection  # an array is a named set
    loop: "Loop"


@dataclass(frozen=True, eq=False)
class Listing:
    """`{a, b, q[i] for i in ...}`: numbers, or states."""

    entries: tuple[Entry, ...]
    span: Span

    def expand(self, frame: Frame) -> Expansion:
        parts = []
        count = 0
        for entry in self.entries:
            parts.append(self._expand_entry(entry, frame))
            count += len(parts[-1].parents)
            check_count(count, self.span)
        if len(parts) <= 1:
            return parts[0] if parts else Expansion(np.arange(0), np.arange(0))
        parents, values = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(parents, kind="stable")
        return Expansion(parents[order], values[order])

    def _expand_entry(self, entry: Entry, frame: Frame) -> Expansion:
        parents, inner = entry.loop.unroll(frame)
        if isinstance(entry.value, Selection):
            lines, states = entry.value.expand(inner)
            return Expansion(parents[lines], states)
        if not isinstance(entry.value, np.ndarray):
            return Expansion(parents, inner.evaluate(entry.value))
        check_count(inner.size * len(entry.value), self.span)
        return Expansion(parents.repeat(len(entry.value)), np.tile(entry.value, inner.size))


@dataclass(frozen=True, eq=False)
class Binding:
    name: str
    domain: Range | Listing | ObservationTimes
    holds_states: bool = False
    holds_dates: bool = False


@dataclass(frozen=True, eq=False)
class Loop:
    """With no bindings it runs once."""

    bindings: tuple[Binding, ...] = ()
    condition: Expression | None = None

    def unroll(self, frame: Frame) -> tuple[Ints, Frame]:
        """The iterations, and for each the one of `frame` that it lies within."""
        origins = np.arange(frame.size)
        for binding in self.bindings:
            parents, values = binding.domain.expand(frame)
            origins, frame = origins[parents], frame.take(parents)
            frame.values[binding.name] = values
        if self.condition is not None:
            kept = np.flatnonzero(frame.evaluate(self.condition))
            origins, frame = origins[kept], frame.take(kept)
        return origins, frame

    def frame(self) -> Frame:
        return self.unroll(Frame())[1]
