"""The regime of each segment."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import limits, polytopes
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct_rows
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.curves import CONSTANT, Curves
from icthmc_dsl.model.chain.minimisers import regimes_for_cvxpy
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.parameters.joint import Clause, Term
from icthmc_dsl.model.parameters.joint.links import Links
from icthmc_dsl.model.parameters.moving.shapes import Shapes
from icthmc_dsl.model.segments.formulas import formulas_of, grows
from icthmc_dsl.model.segments.hulls import with_hulls
from icthmc_dsl.model.segments.multiples import multiples
from icthmc_dsl.model.segments.outlines import cut_between_shapes
from icthmc_dsl.model.segments.polynomials import DEGREE, Polynomials, expand, first_below, fit
from icthmc_dsl.model.segments.segments import Fault, Segments
from icthmc_dsl.records import dataclass

_REVERSAL = 1e-11  # of the low end: as for constant rates, ends that differ by less are equal


class TimedChain:
    """A chain whose rates follow the `growing` covariates."""

    def __init__(self, chain: Chain, growing: tuple[str, ...]) -> None:
        assert chain.joint is not None
        self.chain = chain
        self.joint = joint = chain.joint
        self.growing = growing
        self.formulas = formulas_of(joint, growing)
        self.span = next(iter(self.formulas.values())).span  # for a message about them all
        self.multiples = multiples(self.formulas.values())
        is_named = np.zeros(joint.size + 1, dtype=bool)
        for term in (term for clause in joint.clauses for term in clause.terms):
            is_named[term.unknowns] = True
        timed = [clause for clause in joint.clauses if grows(clause, growing)]
        self.intervals = [c for c in timed if c.is_plain and joint.is_rate[c.subjects].all()]
        # No other statement bears on these, so they need no projection.
        alone = [clause for clause in self.intervals if not is_named[clause.subjects].any()]
        self.is_linked = np.zeros(len(chain.rates.target), dtype=bool)  # follows time, and is not `alone`
        if len(alone) < len(timed):
            self.is_linked = Links(joint).reach(growing)[1][joint.edges]
            for clause in alone:
                self.is_linked[self.ends_of(clause)[1]] = False
        others = replace(joint, clauses=tuple(clause for clause in joint.clauses if clause not in alone))
        self._others = replace(chain, joint=others, minimiser="cheapest")
        self.alone = alone

    @cached_property
    def shapes(self) -> Shapes | None:
        """Of the linked edges."""
        return Shapes(self.joint, self.growing, self.alone) if self.is_linked.any() else None

    @cached_property
    def leads_to_change(self) -> Bools:
        """The states from which a rate that follows time can be reached."""
        from icthmc_dsl.model.chain.graphs import fewest_jumps  # scipy is slow to import

        rates = self.chain.rates
        changes = np.zeros(rates.size, dtype=bool)
        for edges in (self.is_linked, *(self.ends_of(clause)[1] for clause in self.alone)):
            changes[rates.source[edges]] = True
        return np.isfinite(fewest_jumps(rates.size, rates.source, rates.target, changes))

    def others_at(self, segments: Segments) -> Regimes:
        """The rates at each centre, but for the plain intervals that follow time. Raises Fault."""
        if len(segments) * len(self.chain.rates.target) > polytopes.MOST_REGIME_RATES:
            raise ModelError(polytopes.too_many_regimes(self.span, len(segments)))
        try:
            regimes, regime, _ = self._others.regimes(segments.values)
        except ModelError as mistake:
            if mistake.diagnostics[0].code == "too-many-regimes":
                raise
            if len(segments) == 1:
                raise Fault.first(segments, segments.centre) from None
            for half in np.array_split(np.arange(len(segments)), 2):
                self.others_at(segments[half])
            raise
        return regimes.take(regime)

    def ends_of(self, clause: Clause) -> tuple[list[Term], Ints, Bools]:
        """A plain interval's one or two terms, its edges, and which of its iterations have one."""
        edges = self.joint.edge_of[clause.subjects[:, 0]]
        return [term for (term,) in clause.forms], edges[edges >= 0], edges >= 0

    @cached_property
    def steady_covariates(self) -> list[str]:
        """Those that bear on the rates other than through `formulas`."""
        terms = (term for clause in self.joint.clauses for term in clause.terms)
        return sorted({name for term in terms if term not in self.formulas for name in term.covariates})


@dataclass(frozen=True, eq=False)
class Pieces:
    """Segments in order, with their rates. Those on which nothing varies share them where they can."""

    segments: Segments
    regime: Ints  # of each segment
    rates: Regimes  # the centres of its curves are on the clock
    examples: Segments  # one for each regime

    @classmethod
    def of(cls, timed: TimedChain, spans: Segments, accuracy: float) -> "Pieces":
        """Raises Fault and ModelError."""
        segments, fitted = fit(timed.formulas.values(), spans, accuracy)
        if timed.shapes:
            segments = cut_between_shapes(timed.shapes, segments, accuracy)
            fitted = {formula: expand(formula, segments) for formula in fitted}
        polynomials = {term: fitted[formula] for term, formula in timed.formulas.items()}
        for clause in timed.intervals:
            _check_interval(timed, clause, segments, polynomials)
        firsts, regime = _alike(timed, segments, polynomials)
        examples = segments[firsts]
        rates = _with_intervals(timed, examples, {term: each[firsts] for term, each in polynomials.items()})
        if timed.shapes and rates.curves:
            rates = with_hulls(rates, timed.shapes, examples)
        return cls(segments, regime, _for_minimiser(timed.chain, rates), examples)


def _is_flat(polynomials: Mapping[Term, Polynomials]) -> Bools:
    return np.all([each.is_flat.all(axis=1) for each in polynomials.values()], axis=0)


def _alike(
    timed: TimedChain, segments: Segments, polynomials: Mapping[Term, Polynomials]
) -> tuple[Ints, Ints]:
    values = segments.values
    columns = [
        np.where(_is_flat(polynomials), -1, np.arange(len(segments))),
        *(values[name] for name in timed.steady_covariates),
        *(each.coefficients[..., 0] for each in polynomials.values()),
    ]
    return distinct_rows(columns, len(segments))


def _paired_ends(
    timed: TimedChain, terms: list[Term], polynomials: Mapping[Term, Polynomials]
) -> tuple[list[Polynomials], Ints]:
    """The ends for each distinct iteration, and which of those each iteration is."""
    entries = [timed.formulas[term].entry for term in terms]
    firsts, pair = distinct_rows(entries, len(entries[0]))
    return [polynomials[t][:, entry[firsts]] for t, entry in zip(terms, entries, strict=True)], pair


def _check_interval(
    timed: TimedChain, clause: Clause, segments: Segments, polynomials: Mapping[Term, Polynomials]
) -> None:
    """What dips below 0 by less than its remainder only touches it."""
    ends, _ = _paired_ends(timed, timed.ends_of(clause)[0], polynomials)
    low, high = ends[0], ends[-1]

    def tests() -> Iterator[tuple[Bools, Floats, Floats]]:
        yield low.least < 0, low.coefficients, low.remainder
        yield high.most > limits.FASTEST_RATE, -high.coefficients, high.remainder + limits.FASTEST_RATE
        if low is not high:
            slack = low.remainder + high.remainder + _REVERSAL * np.abs(low.coefficients[..., 0])
            yield high.least < low.most, high.coefficients - low.coefficients, slack

    for is_doubtful, coefficients, slack in tests():
        where = first_below(coefficients[is_doubtful], -slack[is_doubtful])
        is_wrong = ~np.isnan(where)
        if len(wrong := segments[np.nonzero(is_doubtful)[0][is_wrong]]):
            clock = (wrong.centre + where[is_wrong] * wrong.radius).clip(wrong.inner_low, wrong.inner_high)
            is_flat = (low.is_flat & high.is_flat)[is_doubtful][is_wrong]
            raise Fault.first(wrong, np.where(is_flat, wrong.centre, clock))


def _with_intervals(
    timed: TimedChain, segments: Segments, polynomials: Mapping[Term, Polynomials]
) -> Regimes:
    rates = timed.others_at(segments)
    first = np.full(rates.lower.shape, CONSTANT)
    count = np.zeros(rates.lower.shape, dtype=np.int64)
    coefficients, remainders = [np.zeros((0, DEGREE + 1))], [np.zeros(0)]
    for clause in timed.alone:
        terms, edges, has_edge = timed.ends_of(clause)
        ends, pair = _paired_ends(timed, terms, polynomials)
        pair = pair[has_edge]
        lower, upper = _signed(ends[0], ends[0].least), _signed(ends[-1], ends[-1].most)
        rates.lower[:, edges], rates.upper[:, edges] = np.minimum(lower, upper)[:, pair], upper[:, pair]
        is_curved = ~(ends[0].is_flat & ends[-1].is_flat) & (upper > 0)
        places = sum(map(len, remainders)) + len(ends) * (is_curved.cumsum().reshape(is_curved.shape) - 1)
        first[:, edges] = np.where(is_curved, places, CONSTANT)[:, pair]
        count[:, edges] = len(ends) * is_curved[:, pair]
        coefficients.append(np.hstack([end.coefficients[is_curved] for end in ends]).reshape(-1, DEGREE + 1))
        remainders.append(np.column_stack([end.remainder[is_curved] for end in ends]).ravel())
    is_flat = _is_flat(polynomials)
    if is_flat.all():
        return rates
    radius = segments.radius * ~is_flat  # where only an estimate moves, its curve will need this
    curves = Curves(
        np.vstack(coefficients), np.concatenate(remainders), segments.centre, radius, first, count
    )
    return replace(rates, curves=curves)


def _signed(polynomials: Polynomials, end: Floats) -> Floats:
    """A smooth formula that is not constant is 0 only at single instants."""
    return np.where(polynomials.is_flat, end, np.maximum(end, sys.float_info.min))


def _for_minimiser(chain: Chain, rates: Regimes) -> Regimes:
    """A curve is no constraint, so only the constant edges become programmes."""
    if chain.minimiser != "cvxpy":
        return rates
    is_constant = rates.curves.first == CONSTANT if rates.curves else True
    hidden = replace(rates, lower=rates.lower * is_constant, upper=rates.upper * is_constant)
    return replace(rates, blocks=regimes_for_cvxpy(hidden).blocks)
