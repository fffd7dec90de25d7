"""Each row's part of the joint set, in the cheapest form. Groups that are alike are worked out once."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span, has_errors
from icthmc_dsl.diagnostics.catalogue import limits, polytopes
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct
from icthmc_dsl.model.parameters.joint import checks
from icthmc_dsl.model.parameters.joint.clauses import CONSTANT, Joint, Role
from icthmc_dsl.model.parameters.joint.component import Component
from icthmc_dsl.model.parameters.joint.grouping import ByLabel
from icthmc_dsl.model.parameters.joint.links import Links
from icthmc_dsl.polytope import Affine, Constrained, Hull, Polytope

_Piece = tuple[Sequence[int], Polytope]  # places in a group, and their polytope
_SMALLEST, _LARGEST = Fraction(sys.float_info.min), Fraction(sys.float_info.max)
_CANCELLED = 1e-2  # a sum this much smaller than its terms is redone in fractions


class Projection:
    """`lower` and `upper` for each unknown, and `blocks`: the unknowns of a row that vary together.

    What awaits the values of covariates lies in [0, 1]. With errors among the `diagnostics`, the rest
    means nothing.
    """

    def __init__(self, joint: Joint) -> None:
        self.joint = joint
        self.lower, self.upper = np.zeros(joint.size), np.zeros(joint.size)
        self.blocks: list[tuple[tuple[int, ...], Polytope]] = []
        self.diagnostics: list[Diagnostic] = []
        self._cores: dict[tuple[int, ...], Component] = {}
        self.wrong_statements: set[Span] = set()  # those with a number that stopped the projection
        for clause in joint.clauses:
            known = len(self.diagnostics)
            self._attempt(checks.check_numbers, clause, joint)
            if len(self.diagnostics) > known:
                self.wrong_statements.add(clause.span)
        if self.diagnostics:
            return
        for clause in (clause for clause in joint.clauses if clause.is_plain):
            subjects, high = clause.subjects[:, 0], clause.forms[-1][0].values
            self.lower[subjects], self.upper[subjects] = np.minimum(clause.forms[0][0].values, high), high
        if start := joint.lone_start():
            self._adopt(Projection(start))
        elif not all(clause.is_plain for clause in joint.clauses):
            self._project_linked()
        waits = np.isnan(self.upper) | np.isnan(self.lower)
        self.lower[waits], self.upper[waits] = 0, 1

    @cached_property
    def links(self) -> Links:
        return Links(self.joint)

    def _attempt(self, work: Callable[..., Any], *args: Any) -> Any:
        try:
            return work(*args)
        except ModelError as mistake:
            if self.joint.has_covariate_values:
                raise
            known = {(found.code, found.span) for found in self.diagnostics}
            self.diagnostics += [d for d in mistake.diagnostics if (d.code, d.span) not in known]
        return None

    def _adopt(self, last: "Projection") -> None:
        """That of the last unknowns alone."""
        first = self.joint.size - last.joint.size
        self.lower[first:], self.upper[first:] = last.lower, last.upper
        self.blocks += [(tuple(first + u for u in unknowns), shape) for unknowns, shape in last.blocks]
        self.diagnostics += last.diagnostics

    def _project_linked(self) -> None:
        joint, links = self.joint, self.links
        if not joint.has_covariate_values:
            self.diagnostics += checks.ties(links)
        if has_errors(self.diagnostics):
            return
        waits = links.group_varies & (not joint.has_covariate_values)
        if (waits & joint.is_initial).any() and not joint.initial_clauses_with_covariates:
            self.diagnostics.append(polytopes.initial_follows_covariate(joint.clauses[-1].span))
        is_related = np.bincount(links.relations.labels, minlength=len(links.core)) > 0
        skipped = self._failing_groups(is_related) | waits
        is_parameter = joint.source < 0
        self.lower[skipped] = self.upper[skipped] = np.nan
        is_open = is_related[links.core[: joint.size]] | (self.lower == self.upper)  # a hull has no ends yet
        self._project_groups(links.in_core & is_parameter & is_open & ~skipped)
        done = self._project_lone_leaves(skipped)
        self._project_groups((links.in_core | links.is_leaf[:-1]) & ~(is_parameter | done | skipped))
        if not (joint.has_covariate_values or skipped[joint.is_initial].any()):
            for component in self._cores.values():
                self._attempt(checks.check_rest, component, self.lower, self.upper)

    def _failing_groups(self, is_related: Bools) -> Bools:
        links = self.links
        is_ready = is_related & (self.joint.has_covariate_values | ~links.core_varies)
        is_empty = np.zeros(len(links.core), dtype=bool)
        reported = set()
        for core in distinct(links.alike_core[is_ready]).tolist():
            is_empty[core] = (component := self._core((core,))).is_empty
            if is_empty[core] and (statements := frozenset(component.statements)) not in reported:
                reported.add(statements)
                self._attempt(_raise, checks.emptiness(component))
        unknowns, cores = links.touches
        return np.isin(links.group, links.group[unknowns[is_empty[links.alike_core[cores]]]])

    def _core(self, cores: tuple[int, ...]) -> Component:
        if cores not in self._cores:
            self._cores[cores] = self.links.component(cores)
        return self._cores[cores]

    def _project_lone_leaves(self, skipped: Bools) -> Bools:
        """Leaves with a group to themselves, on independent parameters, need only interval arithmetic."""
        links = self.links
        size = self.joint.size
        entries, subjects = links.leaf_entries, links.leaf_subject
        is_lone = links.is_leaf[:-1] & ~skipped & (np.bincount(links.group, minlength=size)[links.group] == 1)
        if not is_lone.any():
            return is_lone
        used = entries.form >= 0
        pairs, pair = np.unique(subjects[used] * (size + 1) + entries.unknown[used] + 1, return_inverse=True)
        leaf, unknown = pairs // (size + 1), pairs % (size + 1) + CONSTANT
        free = np.bincount(leaf[~links.is_fixed[unknown]], minlength=size)
        is_lone &= free == np.bincount(links.touches[0], minlength=size)
        ends = np.append(self.lower, 1)[unknown], np.append(self.upper, 1)[unknown]
        last_form = np.array([len(c.forms) - 1 for c in self.joint.clauses])[links.clause_of(entries.item)]
        is_low, is_high = (entries.form == 0)[used] * 1.0, (entries.form == last_form)[used] * 1.0
        (low, is_low_sure), (high, is_high_sure), (width, _) = (
            _least(entries.value[used] * weight, pair, leaf, ends, size)
            for weight in (is_low, -is_high, is_high - is_low)
        )
        is_lone &= is_low_sure & is_high_sure & (low >= 0) & (width >= 0)  # the exact path words any mistake
        self.lower[is_lone], self.upper[is_lone] = low[is_lone], np.maximum(-high, low)[is_lone]
        return is_lone

    def _project_groups(self, chosen: Bools) -> None:
        if not chosen.any():
            return
        links = self.links
        unknowns = np.flatnonzero(chosen)
        grouped, cores = ByLabel(links.group[unknowns], unknowns), ByLabel(*links.touches)
        groups, alike = links.alike_groups(chosen)
        starts = grouped.labels.searchsorted(groups)
        listed = grouped.values.tolist()
        cuts = [*starts.tolist(), len(listed)]
        pieces: dict[int, Sequence[_Piece]] = {}
        for first, start, end in zip(alike.tolist(), cuts, cuts[1:], strict=False):
            if first not in pieces:
                pieces[first] = self._attempt(self._project, listed[start:end], cores) or ()
            for places, polytope in pieces[first]:
                self.blocks.append((tuple([listed[start + place] for place in places]), polytope))
        shift = np.repeat(starts[groups.searchsorted(alike)] - starts, np.diff(cuts))
        for ends in (self.lower, self.upper):
            ends[grouped.values] = ends[grouped.values[np.arange(len(listed)) + shift]]

    def _project(self, unknowns: list[int], cores_of: ByLabel) -> list[_Piece]:
        links, joint = self.links, self.joint
        if not links.is_named[unknowns].any() and not links.is_leaf[unknowns[0]]:
            clause, row = joint.item(joint.definition[unknowns[0]])
            if clause.role is Role.HULL and joint.source[unknowns[0]] >= 0:
                columns = [[t.values[k] for t in form for k in t.entries(row)] for form in clause.forms]
                return self._listed(unknowns, [columns[k] for k in np.argsort(clause.subjects[row])])
        leaves = [unknown for unknown in unknowns if links.is_leaf[unknown]]
        inside = unknowns if leaves else unknowns[:1]
        cores = tuple(sorted({core for unknown in inside for core in cores_of[unknown]}))
        for unknown in unknowns:
            checks.check_formula(unknown, self._core(cores))
        return self._split(unknowns, links.component(cores, leaves) if leaves else self._core(cores))

    def _listed(self, unknowns: list[int], columns: list[list[float]]) -> list[_Piece]:
        lower, upper = list(map(min, columns)), list(map(max, columns))
        self.lower[unknowns], self.upper[unknowns] = lower, upper
        keeps_all = self.links.group_varies[unknowns[0]]
        places = [k for k in range(len(unknowns)) if keeps_all or lower[k] < upper[k]]
        return [(places, _hull([columns[k] for k in places]))] if len(places) > 1 else []

    def _split(self, unknowns: list[int], component: Component) -> list[_Piece]:
        forms = [component.forms[unknown] for unknown in unknowns]
        parts = defaultdict(list)
        for place, (unknown, form) in enumerate(zip(unknowns, forms, strict=True)):
            least, most = component.extent(form)
            if least is None or most is None:
                raise ModelError(polytopes.unbounded_rate(self.joint.span(unknown), self.joint.name(unknown)))
            if any(end and not _SMALLEST <= abs(end) <= _LARGEST for end in (least, most)):
                raise ModelError(limits.out_of_range(self.joint.span(unknown)))
            self.lower[unknown], self.upper[unknown] = least, most
            if least < most:
                parts[component.part_of[form.terms[0][0]]].append(place)
        parts = defaultdict(list, {part: places for part, places in parts.items() if len(places) > 1})
        if parts and self.links.group_varies[unknowns[0]]:  # its edges keep one order for all covariates
            return [(range(len(forms)), Constrained(component.region, tuple(forms)))]
        return [
            (places, _polytope(component, [forms[k] for k in places], part)) for part, places in parts.items()
        ]


def _polytope(component: Component, forms: list[Affine], part: int) -> Polytope:
    region, coordinates = component.restricted(forms, part)
    if len(region.system.ranges) > 1:
        return Constrained(region, coordinates)
    ends = region.system.ranges[0]
    return _hull([[float(form.constant + form.terms[0][1] * (end or 0)) for end in ends] for form in forms])


def _hull(columns: list[list[float]]) -> Hull:
    return Hull(tuple(dict.fromkeys(zip(*(map(float, column) for column in columns), strict=True))))


def _least(
    values: Floats, pair: Ints, leaf: Ints, ends: tuple[Floats, Floats], size: int
) -> tuple[Floats, Bools]:
    """Each leaf's least value, and whether floats can be trusted with it."""
    with np.errstate(all="ignore"):
        coefficient, weight = (np.bincount(pair, part, len(leaf)) for part in (values, abs(values)))
        end = np.where(coefficient >= 0, *ends)
        least, scale = (np.bincount(leaf, part, size) for part in (coefficient * end, weight * abs(end)))
        is_unclear = abs(coefficient) < _CANCELLED * weight
        is_unclear |= (abs(coefficient * end) < 2.0**-1022) & (coefficient != 0) & (end != 0)
    is_sure = np.isfinite(scale) & (abs(least) >= _CANCELLED * scale)
    return least.astype(np.float64), is_sure & (np.bincount(leaf[is_unclear], minlength=size) == 0)


def _raise(diagnostic: Diagnostic) -> None:
    raise ModelError(diagnostic)
