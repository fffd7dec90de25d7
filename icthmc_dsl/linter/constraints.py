"""Constraints that the other statements already imply, decided in exact arithmetic."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic, Span
from icthmc_dsl.diagnostics.catalogue import warnings
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain import Chain
from icthmc_dsl.model.joint import Clause, Component, Joint, Role
from icthmc_dsl.model.joint.links import Links

LARGEST_CORE = 60  # unknowns and constraints; each statement rebuilds it, so the work is quadratic


def idle(chain: Chain) -> Iterator[Diagnostic]:
    """From the last to the first, each without those already found, so that all of them can go at once."""
    if not (joint := chain.joint) or not (statements := _statements(joint)):
        return
    links = Links(joint)
    created = {
        span: _created([joint.clauses[k] for k in places], joint) for span, places in statements.items()
    }
    creators = np.bincount(np.concatenate(list(created.values())), minlength=joint.size)
    dropped: set[Span] = set()
    for span, places in reversed(statements.items()):
        items = np.concatenate([np.arange(*joint.first_item[k : k + 2]) for k in places])
        if (creators[created[span]] > 1).all() and _are_implied(items, span, dropped, links):
            dropped.add(span)
            creators[created[span]] -= 1
            yield warnings.idle_constraint(span, not len(items))


def _statements(joint: Joint) -> dict[Span, list[int]]:
    """The clauses of each `constraint`."""
    places = defaultdict(list)
    for place, clause in enumerate(joint.clauses):
        if clause.role in (Role.AT_LEAST_ZERO, Role.ZERO):
            places[clause.span].append(place)
    return places


def _created(clauses: Sequence[Clause], joint: Joint) -> Ints:
    """The unknowns that these name and nothing defines. Unless something names them, they are 0."""
    terms = (term for clause in clauses for term in clause.forms[0] if not term.is_exit)
    named = np.unique(np.concatenate([np.arange(0), *(term.unknowns for term in terms)]))
    named = named[named >= 0]
    return named[joint.definition[named] < 0]


def _are_implied(items: Ints, span: Span, dropped: set[Span], links: Links) -> bool:
    """Of the cores that are alike, the first stands for all."""
    joint, cores = links.joint, links.core[links.joint.size + items]
    if links.core_varies[cores].any():
        return False
    for core in np.unique(links.alike_core[cores]).tolist():
        unknowns, relations = links.unknowns[core], links.relations[core]
        if len(unknowns) + len(relations) > LARGEST_CORE:
            return False
        stated = [joint.item(item) for item in relations]
        without = {clause.span for clause, _ in stated if clause.span == span or clause.span in dropped}
        rest = Component(joint, unknowns, relations, without)
        if not all(_holds(clause, row, rest) for clause, row in stated if clause.span == span):
            return False
    return True


def _holds(clause: Clause, row: int, rest: Component) -> bool:
    if clause.role is Role.TOTAL:  # it borrows the span of the first statement on the initial distribution
        return True
    least, most = rest.extent(rest.affine(clause.forms[0], row))
    return least == most == 0 if clause.role is Role.ZERO else least is not None and least >= 0
