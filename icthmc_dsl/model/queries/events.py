"""Events about the path, and what must be remembered of the path to decide them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np

from icthmc_dsl.model.arrays import Bools, Ints, number_rows
from icthmc_dsl.records import dataclass

MOST_MEMORIES = 1024


@dataclass(frozen=True, eq=False)
class Visit:
    """The chain is in `states` at some moment from one of the case's times to another, both included."""

    states: Bools
    first: int
    last: int
    barred: Bools | None = None  # entering one of these first ends the hope; none is among `states`
    excludes_last: bool = False

    @cached_property
    def decisive(self) -> Bools:
        return self.states if self.barred is None else self.states | self.barred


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

    on_entering: Ints  # memories x states: the memory after a jump into the state
    at_mark: Ints | None  # likewise, the next segment's memory; None in the last segment


def segments(
    formula: Formula, marks: Sequence[int], count: int, states: int, most: int
) -> tuple[list[Segment], Bools]:
    """The segments before each of `count` marks, and the event's truth by last memory and state.

    The case's time `k` is the mark `marks[k]`, or never if that is `count`. A window that never
    closes counts as not visited. Raises TooManyMemories if a segment needs more than `most`.
    """
    is_negated = False
    while isinstance(formula, Not):
        formula = formula.operand
        is_negated = not is_negated
    # A conjunct joins the memory only at its first time, so a long conjunction costs one pass.
    joining: dict[int, set[Formula]] = defaultdict(set)
    for part in _conjuncts(formula):
        joining[min((marks[visit.first] for visit in visits(part)), default=0)].add(part)
    memories: dict[Formula, int] = {True: 0}
    is_open: list[Visit] = []
    result = []
    for mark, opening in enumerate(_by_first_mark(formula, marks, count)):
        on_entering = _transitions(memories, memories, is_open, (), states, most)
        seen = is_open + opening
        visible = [visit for visit in seen if not (visit.excludes_last and marks[visit.last] == mark)]
        joined = All(frozenset(joining[mark]))
        over = [visit for visit in seen if marks[visit.last] == mark or mark == count - 1]
        following: dict[Formula, int] = {}
        sources = [All(frozenset({memory, joined})) for memory in memories]
        at_mark = _transitions(sources, following, visible, over, states, most)
        result.append(Segment(on_entering, at_mark if mark < count - 1 else None))
        memories = following
        is_open = [visit for visit in seen if marks[visit.last] > mark]
    return result, np.array([(memory is True) != is_negated for memory in memories])[at_mark]


def _by_first_mark(formula: Formula, marks: Sequence[int], count: int) -> list[list[Visit]]:
    opening: list[list[Visit]] = [[] for _ in range(count)]
    for visit in dict.fromkeys(visits(formula)):
        opening[marks[visit.first]].append(visit)
    return opening


def _transitions(
    sources: Collection[Formula],
    targets: dict[Formula, int],
    seen: list[Visit],
    over: Collection[Visit],
    states: int,
    most: int,
) -> Ints:
    """Each source's successor in each state. New memories join `targets`, which may be `sources` itself."""
    sets = [each for visit in seen for each in (visit.states, visit.barred) if each is not None]
    examples, kind = number_rows(np.array(sets, dtype=bool).reshape(-1, states).T)
    facts = [
        dict.fromkeys(over, False) | {visit: bool(visit.states[x]) for visit in seen if visit.decisive[x]}
        for x in examples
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
    if isinstance(formula, bool):
        return formula
    operands = {part for operand in formula.operands for part in _conjuncts(_given(operand, facts))} - {True}
    if False in operands or len(operands) <= 1:
        return False if False in operands else next(iter(operands), True)
    return All(frozenset(operands))


def _conjuncts(formula: Formula) -> Iterator[Formula]:
    if isinstance(formula, All):
        for operand in formula.operands:
            yield from _conjuncts(operand)
    elif isinstance(formula, Not) and isinstance(formula.operand, Not):
        yield from _conjuncts(formula.operand.operand)
    else:
        yield formula


def visits(formula: Formula) -> Iterator[Visit]:
    if isinstance(formula, Visit):
        yield formula
    elif isinstance(formula, Not):
        yield from visits(formula.operand)
    elif isinstance(formula, All):
        for operand in formula.operands:
            yield from visits(operand)
