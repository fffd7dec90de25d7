"""Why a joint set cannot be used, and where rows are tied."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import chain, polytopes
from icthmc_dsl.model.arrays import Floats, distinct
from icthmc_dsl.model.parameters.joint.clauses import Clause, Joint, Role
from icthmc_dsl.model.parameters.joint.component import SLACK, Component
from icthmc_dsl.model.parameters.joint.links import Links
from icthmc_dsl.polytope.system import difference


def check_numbers(clause: Clause, joint: Joint) -> None:
    """Evaluates every coefficient, and checks the ends that are plain numbers. Raises ModelError."""
    try:
        values = [[term.values for term in form] for form in clause.forms]
    except ModelError as mistake:
        if not clause.covariates or clause.subjects.size != joint.copies:
            raise
        (found,) = mistake.diagnostics
        name = joint.name(clause.subjects[0, 0])
        raise ModelError(replace(found, message=f"`{name}` has no value: {found.message}")) from None
    if clause.is_plain:
        low, high = values[0][0], values[-1][0]
        is_negative = (low < 0) & (joint.source[clause.subjects[:, 0]] >= 0)  # a spread reverses such ends
        for row in np.flatnonzero((low - high > 1e-11 * abs(low)) & ~is_negative)[:1]:
            raise ModelError(polytopes.reversed_ends(clause.value_span, joint.name(clause.subjects[row, 0])))
    if clause.is_plain or clause.role is Role.HULL:
        for place, form in enumerate(clause.forms):
            for term in form:
                subjects = clause.subjects[term.rows, place if clause.role is Role.HULL else 0]
                is_wrong = (term.values < 0) | ((term.values > 1) & joint.is_initial[subjects])
                for entry in np.flatnonzero(is_wrong & (joint.source[subjects] >= 0))[:1]:
                    raise ModelError(_out_of_bounds(clause, subjects[entry], term.values[entry], joint))


def _out_of_bounds(clause: Clause, unknown: int, value: float | Fraction, joint: Joint) -> Diagnostic:
    if joint.is_initial[unknown]:
        return chain.not_a_probability(clause.value_span, value)
    source, target = joint.states[joint.source[unknown]], joint.states[joint.target[unknown]]
    return chain.negative_rate(clause.value_span, source, target, value)


def check_formula(unknown: int, core: Component) -> None:
    """An edge that follows parameters must make sense for all that `core` allows. Raises ModelError."""
    joint = core.joint
    clause, row = joint.item(joint.definition[unknown]) if joint.definition[unknown] >= 0 else (None, 0)
    if clause is None or clause.role is Role.HULL or clause.is_plain:
        return
    if len(clause.forms) == 1 and unknown in core.forms:
        low = high = core.forms[unknown]
    else:
        low, high = (core.affine(clause.forms[side], row) for side in (0, -1))
    if (least := core.extent(low)[0]) is not None and least < 0:
        raise ModelError(_out_of_bounds(clause, unknown, least, joint))
    if (core.extent(difference(high, low))[0] or 0) < 0:
        raise ModelError(polytopes.reversed_ends(clause.value_span, joint.name(unknown)))


def emptiness(component: Component) -> Diagnostic:
    joint = component.joint
    relations = [component.joint.item(item)[0] for item in component.relations]
    if [clause.role for clause in relations] == [Role.TOTAL] and component.total:
        least, most = component.total
        return chain.empty_initial_set(relations[0].span, least or 0, most or 0)
    spans = _conflict(component)
    sources = sorted({int(joint.source[unknown]) for unknown in component.forms} - {-1})
    if len(joint.states) in sources:
        return polytopes.conflicting_initial(spans or [relations[0].span])
    return polytopes.empty_row(spans, [joint.states[source] for source in sources])


def check_rest(component: Component, lower: Floats, upper: Floats) -> None:
    """Raises ModelError at an initial interval that shrinks to a point because no state takes the rest.

    If every state can have some probability, the rest has nowhere else to be and the point is meant.
    """
    joint = component.joint
    least = component.total[0] if component.total else None
    if least is None or least >= 1 - SLACK:
        return
    is_barred = np.ones(len(joint.states), dtype=bool)
    is_barred[joint.target[joint.is_initial & (upper > 0)]] = False
    barred = np.flatnonzero(is_barred)
    pinned = np.flatnonzero(joint.is_initial & (lower == upper) & (joint.definition >= 0))
    if not (len(barred) and len(pinned)):
        return
    others = [item for item in component.relations if joint.item(item)[0].role is not Role.TOTAL]
    unsummed = Component(joint, component.unknowns, others)
    for unknown in filter(unsummed.forms.__contains__, pinned.tolist()):
        low = unsummed.extent(unsummed.forms[unknown])[0]
        if low is not None and low < upper[unknown] - SLACK:
            state, other = joint.states[joint.target[unknown]], joint.states[barred[0]]
            raise ModelError(
                chain.initial_without_rest(joint.span(unknown), state, upper[unknown], other, 1 - least)
            )


def _conflict(component: Component) -> list[Span]:
    """Statements that cannot all hold, although they can with any one of them left out."""
    dropped: set[Span] = set()
    waiting = [sorted(component.statements, key=_position)]
    while waiting:
        batch = waiting.pop()
        if component.without(dropped.union(batch)).is_empty:
            dropped.update(batch)
        elif len(batch) > 1:
            waiting += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
    return sorted(component.statements - dropped, key=_position)


def _position(span: Span) -> tuple[int, int]:
    return span.line, span.column


def ties(links: Links) -> Iterator[Diagnostic]:
    """A warning for each statement that ties rows, and an error where there is too much to project."""
    joint = links.joint
    (unknowns, cores) = links.touches
    is_edge = joint.source[unknowns] >= 0
    width = len(joint.states) + 1
    core, row = np.divmod(distinct(cores[is_edge] * width + joint.source[unknowns[is_edge]]), width)
    tied = np.flatnonzero(np.bincount(core) > 1)
    if not len(tied):
        return
    sizes = np.bincount(np.append(links.unknowns.labels, links.relations.labels))[tied]
    items = _tying_items(links)[tied]
    _, firsts = np.unique(links.clause_of(items) * 2 + (sizes > polytopes.MOST_TIED), return_index=True)
    for first in firsts:
        span, rows = joint.item(items[first])[0].span, row[core == tied[first]]
        names = [joint.states[x] if x < len(joint.states) else "initial" for x in rows[:8]]
        is_large = sizes[first] > polytopes.MOST_TIED
        yield (
            polytopes.too_much_tied(span, sizes[first])
            if is_large
            else polytopes.tied_rows(span, names, len(rows))
        )


def _tying_items(links: Links) -> np.ndarray:
    """For each core, its first item that names several rows; else its first, which defines a parameter."""
    joint, entries = links.joint, links.core_entries
    count = joint.first_item[-1]
    edges = entries.where(np.append(links.in_core & (joint.source >= 0), False)[entries.unknown])
    width = len(joint.states) + 1
    rows = np.bincount(distinct(edges.item * width + joint.source[edges.unknown]) // width, minlength=count)
    first = np.full(len(links.core), 2 * count)
    np.minimum.at(first, links.entry_core, entries.item + count * (rows[entries.item] < 2))
    return first % count
