"""Rates that follow time, as functions of numbers that do not.

Such a rate lies a fixed *share* of the way between its two ends. Each end is a sum of formulas in time, each
times an *input*: a parameter, the weight of a hull's point, or 1.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import EPSILON, Bools, Floats, Ints, distinct_rows
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.box import Box
from icthmc_dsl.model.parameters.joint import Clause, Joint, Linear, Projection, Role, Term
from icthmc_dsl.model.parameters.joint.clauses import named_in
from icthmc_dsl.model.parameters.joint.grouping import ranks
from icthmc_dsl.model.parameters.joint.links import Links
from icthmc_dsl.model.segments.formulas import Formula, grows
from icthmc_dsl.model.segments.polynomials import DEGREE, Polynomials, expand, first_below
from icthmc_dsl.model.segments.segments import Segments
from icthmc_dsl.model.segments.sums import TOUCHING, Sums, Values


class MovingRates:
    """The `edges` whose statements follow time, and the `steady` joint set that is left without them.

    The inputs are the parameters, the edges, the hulls' weights, 0 and 1. Arrays over the moving edges, or
    the inputs, have a line for each regime that is asked for.
    """

    def __init__(self, joint: Joint, regimes: Regimes, segments: Segments) -> None:
        self.joint = joint
        self.regimes = regimes
        self.segments = segments
        firsts, self._segment = distinct_rows([segments.course, segments.low, segments.high], len(segments))
        self._segments = segments[firsts]
        growing = segments.courses.growing
        self.unknowns = joint.edges
        defining = [c for c in joint.clauses if not c.is_relation and grows(c, growing)]
        self.relations, unstated = _binding(joint, defining, growing)
        left_out = {*defining, *self.relations}
        self.steady = replace(joint, clauses=tuple(c for c in joint.clauses if c not in left_out))
        self.clauses = [*defining, *map(self._capped, unstated)]
        edges = joint.edge_of[_subjects(self.clauses)]
        self.edges = np.sort(edges[edges >= 0])
        values = segments.values
        columns = [values[name] for name in self.steady.covariates]
        firsts, self.steady_regime = distinct_rows(columns, len(segments))
        self.steady_values = {name: values[name][firsts] for name in self.steady.covariates}
        hulls = [clause for clause in self.clauses if clause.role is Role.HULL]
        # For each hull that follows time, its statement and how many points it has.
        self.hulls = [(c, int(size)) for c in hulls for size in c.point_counts]

    def inputs(self, parameters: Floats, rates: Floats, weights: Floats) -> Floats:
        return np.hstack([parameters, rates, weights, np.zeros((len(rates), 1)), np.ones((len(rates), 1))])

    @cached_property
    def ends(self) -> tuple[Sums, Sums]:
        return self._of_edges(side=0), self._of_edges(side=-1)

    @cached_property
    def estimates(self) -> Sums:
        return self._of_edges(side=None)

    def of_statements(self, chosen: Iterable[Clause]) -> Bools:
        """Which of the moving edges these define."""
        return np.isin(self.unknowns[self.edges], _subjects(chosen))

    @property
    def parameters(self) -> list[int]:
        """Those that the moving rates and their constraints use."""
        named = named_in([*self.clauses, *self.relations])
        return np.intersect1d(named, np.arange(len(self.joint.parameters))).tolist()

    @property
    def steady_ranges(self) -> Regimes:
        """The ends of the steady rates under each of the `steady_values`, with no regard to time."""
        found = Projection(self.steady.at(self.steady_values) if self.steady_values else self.steady)
        lower, upper = (
            ends.reshape(-1, self.joint.size)[:, self.unknowns] for ends in (found.lower, found.upper)
        )
        return Regimes(self.regimes.start, self.regimes.target, lower, upper, [()] * len(lower))

    @property
    def entries(self) -> int:
        """About how many numbers it takes to work out one regime."""
        return (DEGREE + 1) * sum(len(sums.owner) for sums in (*self.ends, *self._relations))

    def segment(self, regime: Ints) -> Ints:
        return self._segment[regime]

    def between(self, regime: Ints, inputs: Floats, shares: Floats) -> Values:
        low, high = (end.at(self._segment[regime], inputs) for end in self.ends)
        return low.towards(high, shares)

    def over(self, regime: Ints, inputs: Sequence[Floats], shares: Sequence[Floats]) -> list[Values]:
        """The low and the high end over a box. A rate rises with its share, as its ends are in order."""
        found = []
        for sign, share in zip((1, -1), shares, strict=True):
            low, high = (end.below(self._segment[regime], inputs[0], inputs[1], sign) for end in self.ends)
            found.append(low.towards(high, share))
        zero = Values(*map(np.zeros_like, found[0]))
        return [zero.where(found[0].dips(TOUCHING * found[0].sizes), found[0]), found[1]]

    def filled(self, box: Box, regime: Ints, ends: Sequence[Values]) -> Box:
        """The box with its moving edges at one curve, or between two. Only rounding from 0, a rate is 0."""
        curves = self.regimes.curves
        low, high = ends[0], ends[-1]
        is_positive = [np.abs(end.coefficients).sum(axis=2) > 16 * EPSILON * end.sizes for end in ends]
        is_positive[0] &= low.most > 0
        is_positive[-1] |= (len(ends) > 1) & (high.most > 0)
        least, most = np.maximum(low.least, sys.float_info.min), np.maximum(high.most, sys.float_info.min)
        is_curved = ~(low.is_flat & high.is_flat) & is_positive[-1] & (curves is not None)
        if len(ends) == 1:
            least, most = (np.where(is_curved, end, low.coefficients[..., 0]) for end in (least, most))
        lower, upper = box.lower.copy(), box.upper.copy()
        lower[:, self.edges] = np.minimum(least * is_positive[0], most * is_positive[-1])
        upper[:, self.edges] = most * is_positive[-1]
        if curves is None or not is_curved.any():
            return replace(box, lower=lower, upper=upper)
        count = np.zeros(lower.shape, dtype=np.int64)
        count[:, self.edges] = len(ends) * is_curved
        kept = np.stack(is_positive, axis=2)[is_curved].ravel()
        coefficients = np.hstack([end.coefficients[is_curved] for end in ends]).reshape(-1, DEGREE + 1)
        remainder = np.column_stack([end.remainder[is_curved] for end in ends]).ravel()
        own = curves.take(regime).holding(count, coefficients * kept[:, None], remainder * kept)
        return replace(box, lower=lower, upper=upper, curves=own)

    @cached_property
    def is_bound(self) -> Bools:
        """For all edges, whether a constraint that follows time bears on them or on their block."""
        if not self.relations:
            return np.zeros(len(self.unknowns), dtype=bool)
        links = Links(self.joint)
        unknowns, cores = links.touches
        reached = unknowns[np.isin(cores, links.core[named_in(self.relations)])]
        return np.isin(links.group[self.unknowns], links.group[reached])

    def broken(self, regime: Ints, inputs: Floats, rates: Values) -> Iterator[tuple[Span, Bools]]:
        """For each constraint that follows time, the regimes in which these rates do not always meet it."""
        factors = np.zeros((*inputs.shape, DEGREE + 1))
        errors = np.zeros(inputs.shape)
        factors[..., 0] = inputs
        moving = len(self.joint.parameters) + self.edges
        factors[:, moving], errors[:, moving] = rates.coefficients, rates.remainder
        for clause, sums in zip(self.relations, self._relations, strict=True):
            terms, own = sums.polynomials[self._segment[regime]], factors[:, sums.inputs]
            products = np.zeros((*own.shape[:2], 2 * DEGREE + 1))
            for power in range(DEGREE + 1):
                products[..., power : power + DEGREE + 1] += terms.coefficients[..., power, None] * own
            sizes = np.abs(terms.coefficients).sum(axis=2), np.abs(own).sum(axis=2)
            doubt = sizes[0] * (errors[:, sums.inputs] + TOUCHING * sizes[1]) + terms.remainder * sizes[1]
            floor = -sums.total(doubt + np.abs(products[..., DEGREE + 1 :]).sum(axis=2))
            slack = sums.total(products[..., : DEGREE + 1]).reshape(-1, DEGREE + 1)
            for sign in (1, -1) if clause.role is Role.ZERO else (1,):
                dips = ~np.isnan(first_below(sign * slack, floor.ravel())).reshape(floor.shape)
                yield clause.span, np.asarray(dips.any(axis=1))

    @cached_property
    def _relations(self) -> list[Sums]:
        return [
            self._sums([(c.span, term, term.rows, self._input(term.unknowns)) for term in c.forms[0]], c.size)
            for c in self.relations
        ]

    def _capped(self, unknown: int) -> Clause:
        """A rate that only constraints name lies between 0 and the most that they ever allow."""
        most = Fraction(self.regimes.upper[:, self.joint.edge_of[unknown]].max())
        forms = tuple((Term.of(end, Frame()),) for end in (Fraction(0), most))
        span = self.joint.span(unknown)
        return Clause(Role.BOUNDS, span, span, np.array([[unknown]]), forms)

    def _input(self, unknowns: Ints) -> Ints:
        parameters, edges = len(self.joint.parameters), self.joint.edge_of[unknowns]
        of_edges = np.where(edges >= 0, parameters + edges, -2)
        return np.where(unknowns < parameters, unknowns, of_edges)  # CONSTANT is the last input

    def _of_edges(self, side: int | None) -> Sums:
        """One of the ends, or with None the estimates."""
        parts = []
        weight = len(self.joint.parameters) + len(self.unknowns)
        for clause in self.clauses:
            edges = self.joint.edge_of[clause.subjects]
            owners = np.where(edges >= 0, self.edges.searchsorted(edges), -1)
            if clause.role is not Role.HULL:
                form: Linear = (clause.estimate or ()) if side is None else clause.forms[side]
                parts += [(clause.span, t, owners[t.rows, 0], self._input(t.unknowns)) for t in form]
                continue
            counts = clause.point_counts
            for subject, form in enumerate(clause.forms if side is not None else ()):
                rows = np.concatenate([term.rows for term in form])
                inputs = weight + (counts.cumsum() - counts)[rows] + ranks(rows)
                own = np.split(inputs, np.cumsum([len(term.rows) for term in form])[:-1])
                parts += [
                    (clause.span, t, owners[t.rows, subject], k) for t, k in zip(form, own, strict=True)
                ]
            weight += int(counts.sum())
        return self._sums(parts, len(self.edges))

    def _sums(self, parts: Sequence[tuple[Span, Term, Ints, Ints]], size: int) -> Sums:
        """Each part is a term, with the owner and the input of its entries. An owner of -1 drops one."""
        none = np.zeros((len(self._segments), 0))
        polynomials = [Polynomials(np.zeros((*none.shape, DEGREE + 1)), none, none, none, none > 0)]
        inputs, owners = [np.arange(0)], [np.arange(0)]
        for span, term, owner, own in parts:
            formula = Formula.of(term.coefficient, term.frame, span)
            polynomials.append(expand(formula, self._segments)[:, formula.entry[owner >= 0]])
            inputs.append(own[owner >= 0])
            owners.append(owner[owner >= 0])
        return Sums(
            Polynomials.join(polynomials, axis=1), np.concatenate(inputs), np.concatenate(owners), size
        )


def _subjects(clauses: Iterable[Clause]) -> Ints:
    return np.concatenate([np.arange(0), *(clause.subjects.ravel() for clause in clauses)])


def _binding(
    joint: Joint, defining: Sequence[Clause], growing: Sequence[str]
) -> tuple[list[Clause], list[int]]:
    """The constraints that follow time, or name a rate that does; and the rates that only they define."""
    moves = np.zeros(joint.size, dtype=bool)
    moves[_subjects(defining)] = True
    relations = [clause for clause in joint.clauses if clause.is_relation]
    while True:
        binding = [c for c in relations if grows(c, growing) or moves[named_in([c])].any()]
        named = np.unique(named_in(binding))
        unstated = named[joint.definition[named] < 0]
        if moves[unstated].all():
            return binding, unstated.tolist()
        moves[unstated] = True
