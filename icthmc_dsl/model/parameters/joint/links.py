"""Which unknowns vary together, found over whole arrays.

A *core* is a connected set of parameters, hulls, constraints and the edges that those name. A *leaf*
is an edge that follows parameters and that no constraint names, so it restricts nothing. A *group*
holds the edges of one row that share cores.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct
from icthmc_dsl.model.parameters.joint.clauses import CONSTANT, Clause, Joint, Role
from icthmc_dsl.model.parameters.joint.component import Component
from icthmc_dsl.model.parameters.joint.grouping import ByLabel, connect, first_alike, ranks


class Entries(NamedTuple):
    """Every mention of an unknown or a constant. `form` is negative where the unknown is a subject."""

    item: Ints
    form: Ints
    unknown: Ints
    value: Floats

    def where(self, kept: Bools) -> "Entries":
        return Entries(self.item[kept], self.form[kept], self.unknown[kept], self.value[kept])

    @classmethod
    def join(cls, parts: Iterable["Entries"]) -> "Entries":
        none = (np.arange(0), np.arange(0), np.arange(0), np.zeros(0))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))


class Links:
    """Arrays over unknowns have a spare last place, which is where CONSTANT points."""

    def __init__(self, joint: Joint) -> None:
        self.joint = joint
        self.is_named, self.is_leaf = np.zeros((2, joint.size + 1), dtype=bool)
        self.is_fixed, self.fixed_value = np.zeros(joint.size + 1, dtype=bool), np.zeros(joint.size + 1)
        for clause in sorted(joint.clauses, key=lambda clause: not clause.is_relation):
            self._classify(clause)
        self.is_fixed[:-1] &= ~joint.is_initial  # their total may have to be rescaled
        self.is_fixed[CONSTANT] = True
        in_core = self.is_named[:-1] | (joint.source < 0)
        for clause in (clause for clause in joint.clauses if clause.role is Role.HULL):
            in_core[clause.subjects] = True
        self.in_core = in_core & ~self.is_fixed[:-1]
        self.core_entries, self.leaf_entries = self._entries(self.in_core), self._entries(self.is_leaf)
        free = self.core_entries.where(~self.is_fixed[self.core_entries.unknown])
        # Items are nodes too, so that a constraint on fixed rates alone is a core.
        self.core = connect(joint.size + joint.first_item[-1], free.unknown, joint.size + free.item)
        self.entry_core = self.core[joint.size + self.core_entries.item]

    def _classify(self, clause: Clause) -> None:
        if clause.is_relation:
            for term in clause.forms[0]:
                self.is_named[term.unknowns] = True
        elif clause.is_plain:
            subjects, low, high = clause.subjects[:, 0], clause.forms[0][0].values, clause.forms[-1][0].values
            self.is_fixed[subjects] = len(clause.forms) == 1 or (not clause.covariates and low == high)
            self.fixed_value[subjects] = low
        elif clause.role is Role.BOUNDS:
            self.is_leaf[clause.subjects] = ~self.is_named[clause.subjects]

    def _entries(self, subjects: Bools) -> Entries:
        """Those of the items that define these unknowns; for the cores, of the relations too."""
        parts = []
        for clause, first in zip(self.joint.clauses, self.joint.first_item, strict=False):
            if clause.is_relation:
                kept = np.full(clause.size, subjects is self.in_core)
            elif not (kept := subjects[clause.subjects[:, 0]]).any():
                continue
            rows = np.flatnonzero(kept)
            for place, column in enumerate(clause.subjects[rows].T):
                parts.append(
                    Entries(first + rows, np.full(len(rows), -1 - place), column, np.zeros(len(rows)))
                )
            for place, term in ((place, term) for place, form in enumerate(clause.forms) for term in form):
                # A covariate must not change the structure, so its zeros count.
                counts = (term.values != 0) | (term.unknowns == CONSTANT) | bool(term.covariates)
                part = Entries(first + term.rows, np.full(len(term.rows), place), term.unknowns, term.values)
                parts.append(part.where(kept[term.rows] & counts))
        return Entries.join(parts)

    def clause_of(self, items: Ints) -> Ints:
        return self.joint.first_item.searchsorted(items, side="right") - 1

    @cached_property
    def leaf_subject(self) -> Ints:
        """For each of `leaf_entries`."""
        own = self.leaf_entries.where(self.leaf_entries.form < 0)
        return own.unknown[own.item.searchsorted(self.leaf_entries.item)]

    @cached_property
    def touches(self) -> tuple[Ints, Ints]:
        """Each distinct pair of an unknown and a core that it depends on, in order."""
        inside = np.flatnonzero(self.in_core)
        entries = self.leaf_entries
        uses = (entries.form >= 0) & ~self.is_fixed[entries.unknown]
        unknowns = np.concatenate([inside, self.leaf_subject[uses]])
        cores = self.core[np.concatenate([inside, entries.unknown[uses]])]
        return np.divmod(distinct(unknowns * len(self.core) + cores), max(len(self.core), 1))

    @cached_property
    def row(self) -> Ints:
        """Each parameter, and each copy's row, has a number of its own."""
        joint = self.joint
        unknowns = np.arange(self.joint.size)
        copy = unknowns // max(joint.size // joint.copies, 1)
        return np.where(
            joint.source < 0, unknowns, joint.size + copy * (len(joint.states) + 1) + joint.source
        )

    @cached_property
    def group(self) -> Ints:
        """For each unknown, the first of its group."""
        unknowns, cores = self.touches
        keys = self.row[unknowns] * len(self.core) + cores
        _, first, pair = np.unique(keys, return_index=True, return_inverse=True)
        return connect(self.joint.size, unknowns, unknowns[first][pair])

    def reach(self, covariates: Collection[str]) -> tuple[Bools, Bools]:
        """Whether these covariates reach each core, and each unknown's group."""
        clauses = self.joint.clauses
        by_clause = np.array([not clause.covariates.isdisjoint(covariates) for clause in clauses], dtype=bool)
        follows = np.zeros(self.joint.size + 1, dtype=bool)
        for clause in compress(clauses, by_clause):
            follows[clause.subjects] = True
        entries = by_clause[self.clause_of(self.core_entries.item)] | follows[self.core_entries.unknown]
        by_core = np.bincount(self.entry_core[entries], minlength=len(self.core)) > 0
        unknowns, cores = self.touches
        reached = np.concatenate([unknowns[by_core[cores]], np.flatnonzero(follows[:-1])])
        return by_core, (np.bincount(self.group[reached], minlength=self.joint.size) > 0)[self.group]

    @cached_property
    def core_varies(self) -> Bools:
        return self.reach(self.joint.covariates)[0]

    @cached_property
    def group_varies(self) -> Bools:
        return self.reach(self.joint.covariates)[1]

    @cached_property
    def relations(self) -> ByLabel:
        """The relations of each core."""
        parts = zip(self.joint.clauses, self.joint.first_item, strict=False)
        items = np.concatenate([np.arange(0), *(k + np.arange(c.size) for c, k in parts if c.is_relation)])
        return ByLabel(self.core[self.joint.size + items], items)

    @cached_property
    def unknowns(self) -> ByLabel:
        """The unknowns of each core."""
        inside = np.flatnonzero(self.in_core)
        return ByLabel(self.core[inside], inside)

    @cached_property
    def _place_in_core(self) -> Ints:
        return np.where(self.is_fixed, -1, np.append(ranks(self.core[: self.joint.size]), -1))

    def _mention(self, entries: Entries) -> tuple[np.ndarray, ...]:
        """Columns that are equal for entries that say the same of their cores."""
        unknown = entries.unknown
        which = np.where(unknown == CONSTANT, np.inf, self._place_in_core[unknown])
        value = np.where(self.is_fixed[unknown], self.fixed_value[unknown], 0)
        return self.clause_of(entries.item), entries.form, entries.value, which, value

    @cached_property
    def alike_core(self) -> Ints:
        """For each core, the first that differs from it only in which unknowns it has."""
        items, entry = np.unique(self.core_entries.item, return_inverse=True)
        place = ranks(self.core[self.joint.size + items])[entry]
        cores, first = first_alike(self.entry_core, place, *self._mention(self.core_entries))
        alike = np.arange(len(self.core))
        alike[cores] = first
        return alike

    def alike_groups(self, chosen: Bools) -> tuple[Ints, Ints]:
        """The groups of the chosen unknowns, and for each the first that has the same projection."""
        inside = np.flatnonzero(chosen & self.in_core)
        uses = chosen[self.leaf_subject]
        own = Entries(np.full(len(inside), -1), np.full(len(inside), -1), inside, np.zeros(len(inside)))
        entries = Entries.join([own, self.leaf_entries.where(uses)])
        subject = np.concatenate([inside, self.leaf_subject[uses]])
        group, core = self.group[subject], np.append(self.core[: self.joint.size], 0)[entries.unknown]
        is_free = np.append(self.in_core, False)[entries.unknown]
        pairs, pair = np.unique(group * (len(self.core) + 1) + is_free * (core + 1), return_inverse=True)
        cores = np.where(is_free, self.alike_core[core], -1), ranks(pairs // (len(self.core) + 1))[pair]
        return first_alike(group, ranks(self.group)[subject], *cores, *self._mention(entries))

    def component(self, cores: Iterable[int], leaves: Iterable[int] = ()) -> Component:
        unknowns, relations = list(leaves), []
        for core in cores:
            unknowns += self.unknowns[core]
            relations += self.relations[core]
        return Component(self.joint, sorted(unknowns), relations)


def components(joint: Joint, among: Bools) -> Iterator[Component]:
    """The independent parts of the joint set, ties included, that hold one of these unknowns.

    No unknown is in the `unknowns` of two. With covariates, pass `joint.at(...)`.
    """
    links = Links(joint)
    unknowns, cores = links.touches
    label = connect(len(links.core), unknowns, cores)[links.core]
    grouped = ByLabel(label[: joint.size], np.arange(joint.size))
    relations = ByLabel(label[links.relations.labels], links.relations.values)
    for each in np.unique(label[: joint.size][among]).tolist():
        yield Component(joint, grouped[each], relations[each])
