"""The joint set with a copy of an unknown for each thing that the covariates make its statements say."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.parameters.joint import CONSTANT, Clause, Component, Joint
from icthmc_dsl.model.parameters.joint.grouping import connect, first_alike
from icthmc_dsl.records import dataclass


@dataclass(frozen=True, eq=False)
class Section:
    """The statements on the rates, or on the initial distribution, and the values of their covariates."""

    joint: Joint
    values: Mapping[str, Floats]
    subjects: Bools  # the unknowns to which a constraint passes on that it follows a covariate

    @property
    def count(self) -> int:
        return len(self.values[self.joint.covariates[0]]) if self.joint.covariates else 1


@dataclass(frozen=True, eq=False)
class Shared:
    joint: Joint  # the copies, whose clauses name only unknowns that stand for themselves
    stand_in: Ints  # copies x unknowns: the one that stands for each
    is_kept: Bools  # for each item, whether it does not just repeat an earlier copy

    @classmethod
    def of(cls, sections: Sequence[Section]) -> "Shared":
        """The sections number their unknowns alike, and share the parameters."""
        whole = replace(sections[0].joint, clauses=tuple(c for s in sections for c in s.joint.clauses))
        if not whole.covariates:
            return cls(whole, np.arange(whole.size)[None], np.ones(whole.first_item[-1], dtype=bool))
        count = max(section.count for section in sections)
        parts = [section.joint.at(_repeated(section.values, count)) for section in sections]
        copies = replace(parts[0], clauses=tuple(clause for part in parts for clause in part.clauses))
        varies = np.any([_varying(section) for section in sections], axis=0)
        first = _first_copies(whole, copies, varies)
        stand_in = first[:, : whole.size] * whole.size + np.arange(whole.size)
        renamed = np.append(stand_in, CONSTANT)

        def shared(clause: Clause) -> Clause:
            forms = (tuple(replace(t, unknowns=renamed[t.unknowns]) for t in form) for form in clause.forms)
            return replace(clause, forms=tuple(forms))

        by_clause = np.split(first[:, whole.size :] == np.arange(count)[:, None], whole.first_item[1:-1], 1)
        is_kept = np.concatenate([each.ravel() for each in by_clause])
        return cls(replace(copies, clauses=tuple(map(shared, copies.clauses))), stand_in, is_kept)

    def components(self, wanted: Bools) -> Iterator[Component]:
        """The independent parts that hold a wanted unknown and are more than an interval between numbers."""
        joint = self.joint
        items, unknowns = _links(joint, with_plain=False)
        items, unknowns = joint.size + items[self.is_kept[items]], unknowns[self.is_kept[items]]
        is_relation = np.repeat([c.is_relation for c in joint.clauses], np.diff(joint.first_item))
        label = connect(joint.size + len(is_relation), items, unknowns)
        nodes = np.union1d(unknowns, items[is_relation[items - joint.size].astype(bool)])
        nodes = nodes[np.isin(label[nodes], label[unknowns[wanted[unknowns % len(wanted)]]])]
        nodes = nodes[np.argsort(label[nodes], kind="stable")]
        for part in np.split(nodes, np.flatnonzero(np.diff(label[nodes])) + 1) if len(nodes) else ():
            is_item = part >= joint.size
            yield Component(joint, part[~is_item].tolist(), (part[is_item] - joint.size).tolist())


def _repeated(values: Mapping[str, Floats], count: int) -> dict[str, Floats]:
    """The nameless column tells the count to a section that has no covariates."""
    return {"": np.zeros(count)} | {name: np.resize(column, count) for name, column in values.items()}


def _varying(section: Section) -> Bools:
    """The unknowns whose statements follow a covariate."""
    varies = np.zeros(section.joint.size, dtype=bool)
    count = -1
    while count < (count := int(varies.sum())):
        for clause in section.joint.clauses:
            rows, named = _named(clause)
            follows = np.bincount(rows, varies[named], clause.size) + len(clause.covariates) > 0
            varies[clause.subjects[follows]] = True
            varies[named[follows[rows] & section.subjects[named] & clause.is_relation]] = True
    return varies


def _first_copies(whole: Joint, copies: Joint, varies: Bools) -> Ints:
    """Copies x the unknowns and then the items: the first copy in which its group has the same numbers.

    A group holds the statements that varying unknowns join. Lone intervals are not told apart here.
    """
    size = whole.size + whole.first_item[-1]
    items, unknowns = _links(whole, with_plain=True)
    group = connect(size, whole.size + items[varies[unknowns]], unknowns[varies[unknowns]])
    is_linked = np.zeros(size, dtype=bool)
    is_linked[group[whole.size + _links(whole, with_plain=False)[0]]] = True
    labels, values = [np.arange(0)], [np.zeros(0)]
    for clause, first, copied in zip(whole.clauses, whole.first_item, copies.clauses, strict=False):
        for term in (term for form in copied.forms for term in form if term.covariates):
            copy, row = np.divmod(term.rows, clause.size)
            own = group[whole.size + first + row]
            if (is_used := is_linked[own]).any():
                labels.append((copy * size + own)[is_used])
                values.append(term.values[is_used] + 0.0)  # which makes -0 into 0
    label = np.concatenate(labels)
    found, alike = first_alike(label, label % size, np.concatenate(values))
    first_copy = np.zeros((copies.copies, size), dtype=np.int64)
    first_copy.flat[found] = alike // size
    return first_copy[:, group]


def _links(joint: Joint, with_plain: bool) -> tuple[Ints, Ints]:
    """Pairs of an item and an unknown that it defines or names."""
    links = [np.zeros((2, 0), dtype=np.int64)]
    for clause, first in zip(joint.clauses, joint.first_item, strict=False):
        if with_plain or not clause.is_plain:
            rows, named = _named(clause)
            own = np.arange(clause.size).repeat(clause.subjects.shape[1])
            links.append(np.array([first + np.append(rows, own), np.append(named, clause.subjects)]))
    items, unknowns = np.hstack(links)
    return items, unknowns


def _named(clause: Clause) -> tuple[Ints, Ints]:
    """Each unknown in the clause's forms, with its iteration."""
    pairs = [np.array([term.rows, term.unknowns]) for form in clause.forms for term in form]
    rows, named = np.hstack([np.zeros((2, 0), dtype=np.int64), *pairs])
    return rows[named != CONSTANT], named[named != CONSTANT]
