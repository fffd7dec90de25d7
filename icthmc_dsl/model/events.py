"""Events about the path, and what must be remembered of the path to decide them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from icthmc_dsl.model.arrays import Bools, Ints, number_rows

MOST_MEMORIES = 1024


@dataclass(frozen=True, eq=False)
class Visit:
    """The chain is in `states` at some moment from one of the case's times to another, both included."""

    states: Bools
    first: int
    last: int


@dataclass(frozen=True)
class Not:
    operand: "Formula"


@dataclass(frozen=True)
class All:
    """Any of several is `Not(All(their negations))`."""

    operands: frozenset["Formula"]


Formula = Visit | Not | All | bool


class TooManyMemories(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Segment:
    """The time up to a mark. A memory is what remains to be decided of the formula."""

    memories: Sequence[Formula]
    on_entering: Ints  # memories x states: the memory after a jump into the state
    at_mark: Ints | None  # likewise, the next segment's memory; None in the last segment


def segments(
    formula: Formula, marks: Sequence[int], count: int, states: int, most: int
) -> tuple[list[Segment], Bools]:
    """The segments before each of `count` marks, and the event's truth by last memory and state.

    The case's time `k` is the mark `marks[k]`, or never if that is `count`. A window that never
    closes counts as not visited. Raises TooManyMemories if a segment needs more than `most`.
    """
    visits, memories, result = list(dict.fromkeys(_visits(formula))), {formula: 0}, []
    for mark in range(count):
        is_open = [visit for visit in visits if marks[visit.first] < mark <= marks[visit.last]]
        on_entering = _transitions(memories, memories, is_open, (), states, most)
        seen = [visit for visit in visits if marks[visit.first] <= mark <= marks[visit.last]]
        over = [visit for visit in seen if marks[visit.last] == mark or mark == count - 1]
        following: dict[Formula, int] = {}
        at_mark = _transitions(memories, following, seen, over, states, most)
        result.append(Segment(list(memories), on_entering, at_mark if mark < count - 1 else None))
        memories = following
    return result, np.array([memory is True for memory in memories])[at_mark]


def _transitions(
    sources: dict[Formula, int],
    targets: dict[Formula, int],
    seen: list[Visit],
    over: Collection[Visit],
    states: int,
    most: int,
) -> Ints:
    """Each source's successor in each state. New memories join `targets`, which may be `sources` itself."""
    examples, kind = number_rows(np.array([visit.states for visit in seen], dtype=bool).reshape(-1, states).T)
    facts = [
        dict.fromkeys(over, False) | {visit: True for visit in seen if visit.states[x]} for x in examples
    ]
    table: list[list[int]] = []
    while pending := list(sources)[len(table) :]:
        table += [
            [targets.setdefault(_given(memory, known), len(targets)) for known in facts] for memory in pending
        ]
        if len(targets) > most:
            raise TooManyMemories
    return np.array(table)[:, kind]


def _given(formula: Formula, facts: dict[Visit, bool]) -> Formula:
    if isinstance(formula, Visit):
        return facts.get(formula, formula)
    if isinstance(formula, Not):
        operand = _given(formula.operand, facts)
        return not operand if isinstance(operand, bool) else Not(operand)
    if isinstance(formula, bool) or not facts:
        return formula
    operands = {_given(operand, facts) for operand in formula.operands} - {True}
    if False in operands or len(operands) <= 1:
        return False if False in operands else next(iter(operands), True)
    return All(frozenset(operands))


def _visits(formula: Formula) -> Iterator[Visit]:
    if isinstance(formula, Visit):
        yield formula
    elif isinstance(formula, Not):
        yield from _visits(formula.operand)
    elif isinstance(formula, All):
        for operand in formula.operands:
            yield from _visits(operand)
