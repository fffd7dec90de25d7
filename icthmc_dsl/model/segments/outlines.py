"""Which shape each group of linked rates has when, and the cuts that keep it to one in each segment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import segments as messages
from icthmc_dsl.model.arrays import EPSILON, Bools, Floats, Ints
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.parameters.moving.fans import ROUNDING, NoPolytope
from icthmc_dsl.model.parameters.moving.shapes import Group, Shape, Shapes
from icthmc_dsl.model.parameters.moving.symbols import Instants, Monomial, Symbolic
from icthmc_dsl.model.segments.formulas import Formula
from icthmc_dsl.model.segments.polynomials import DEGREE, Expansion, Polynomials, first_below, split
from icthmc_dsl.model.segments.segments import Fault, Segments

_PROBE = 0.4871  # of the way through a segment: unlike the middle, seldom a time when vertices meet
_MOST_ROUNDS = 200  # only a guard: each round cuts at a root, or fits a quotient more closely
_HALVINGS = 54  # find a root to the last float
_ROOT_ERROR = 64  # times the clock's rounding: a root is placed no more closely


class Outlines:
    """The shapes on some segments, on each of which the model's own formulas are close to polynomials."""

    def __init__(self, shapes: Shapes, segments: Segments) -> None:
        self.shapes = shapes
        self.segments = segments
        self._probes = segments.inner_low + _PROBE * (segments.inner_high - segments.inner_low)
        self._instants = Instants(shapes.atoms, segments.courses.at(segments.course, self._probes))
        self._expansions: dict[tuple[Monomial, bytes], Expansion] = {}

    def of(self, group: Group) -> Iterator[tuple[Shape, Ints]]:
        """Each of its shapes, with the segments in the middle of which it has that one. Raises Fault."""
        left = np.arange(len(self.segments))
        instants = self._instants
        while len(left):
            try:
                shape = self.shapes.at(group, instants.take(np.zeros(1, dtype=np.int64)))
            except NoPolytope:
                raise Fault.first(self.segments[left[:1]], self._probes[left[:1]]) from None
            holds = shape.guards.hold(instants)
            holds[0] = True
            yield shape, left[holds]
            left, instants = left[~holds], instants.take(np.flatnonzero(~holds))

    def polynomials(self, sums: Sequence[Symbolic], places: Ints) -> tuple[Polynomials, Floats]:
        """On some of the segments, with an entry for each sum. Also the total size of each one's terms."""
        monomials = {m: k for k, m in enumerate(dict.fromkeys([(), *_monomials(sums)]))}
        factors = np.zeros((len(monomials), len(sums)))
        for entry, each in enumerate(sums):
            for monomial, factor in each.terms:
                factors[monomials[monomial], entry] = factor
        parts = Polynomials.join([self._expansion(m, places).polynomials for m in monomials], axis=1)
        sizes = np.abs(parts.coefficients).sum(axis=2) @ np.abs(factors)
        rounding = (np.count_nonzero(factors, axis=0) + 1) * EPSILON * sizes
        coefficients = np.einsum("smk,me->sek", parts.coefficients, factors)
        remainder = (parts.remainder @ np.abs(factors)) * (1 + ROUNDING) + rounding
        spread = (np.abs(coefficients[..., 1:]).sum(axis=2) + remainder) * (1 + ROUNDING) + rounding
        ups, downs = factors.clip(min=0), factors.clip(max=0)
        least = np.maximum(parts.least @ ups + parts.most @ downs - rounding, coefficients[..., 0] - spread)
        most = np.minimum(parts.most @ ups + parts.least @ downs + rounding, coefficients[..., 0] + spread)
        is_flat = ~(~parts.is_flat @ (factors != 0))
        return Polynomials(coefficients, remainder, least, most, is_flat), sizes

    def guards(self, guards: Sequence[Symbolic], places: Ints) -> tuple[Polynomials, Floats]:
        """Also how far below 0 each may go and still count as touching it."""
        found, sizes = self.polynomials(guards, places)
        own = self.segments[places]
        root_error = _ROOT_ERROR * own.rounding / np.where(own.radius > 0, own.radius, np.inf)
        slopes = np.abs(found.coefficients) @ np.arange(DEGREE + 1)
        return found, found.remainder + 2 * ROUNDING * sizes + root_error[:, None] * slopes

    def exactly(self, sum_: Symbolic, places: Ints) -> Floats:
        """Its values in the middle of some segments, with exact signs."""
        span = self.shapes.span
        formula = Formula.of(self.shapes.atoms.sum_formula(sum_, span), Frame(), span)
        own = self.segments[places]
        return formula.evaluate(own.courses, own.course, self._probes[places], np.zeros_like(places))

    def unsettled(self, accuracy: float) -> Segments:
        """The parts of the segments that need cutting; `is_settled` then marks the others.

        A quotient has no value past the roots of the guards that need none, so those come first.
        """
        guards: dict[Symbolic, Bools] = {}
        monomials: dict[Monomial, Bools] = {}
        for shape, places in (each for group in self.shapes.groups for each in self.of(group)):
            own = [guard.scaled for guard in shape.guards.slacks | shape.guards.determinants]
            self._mark(guards, (guard for guard in own if not guard.is_number), places)
            self._mark(monomials, _monomials([*own, *(x for point in shape.points for x in point)]), places)
        self.is_settled = np.ones(len(self.segments), dtype=bool)
        has_quotient = self.shapes.atoms.has_quotient
        parts = []
        for divides in (False, True):
            parts.append(
                self._fitted({m: at for m, at in monomials.items() if has_quotient(m) == divides}, accuracy)
            )
            now = {g: at for g, at in guards.items() if any(map(has_quotient, _monomials([g]))) == divides}
            parts.append(self._cut_at_roots(now))
        return Segments.join(parts)

    def _mark(self, marks: dict, keys: Iterable[object], places: Ints) -> None:
        for key in keys:
            marks.setdefault(key, np.zeros(len(self.segments), dtype=bool))[places] = True

    def _fitted(self, monomials: Mapping[Monomial, Bools], accuracy: float) -> Segments:
        needed = np.ones(len(self.segments))
        is_singular = np.zeros(len(self.segments), dtype=bool)
        for monomial, is_used in monomials.items():
            if len(places := np.flatnonzero(is_used & self.is_settled)):
                expansion = self._expansion(monomial, places)
                needed[places] = np.maximum(needed[places], expansion.parts_needed(accuracy))
                is_singular[places] |= expansion.is_singular
        is_rough = needed > 1
        self.is_settled &= ~is_rough
        return split(self.segments[is_rough], needed[is_rough], is_singular[is_rough])[0]

    def _cut_at_roots(self, guards: Mapping[Symbolic, Bools]) -> Segments:
        """Only the roots next to the middle, since the shape is another beyond them."""
        before, after = np.full(len(self.segments), -np.inf), np.full(len(self.segments), np.inf)
        together: dict[bytes, list[Symbolic]] = {}
        for guard, is_used in guards.items():
            together.setdefault((is_used & self.is_settled).tobytes(), []).append(guard)
        for marks, own in together.items():
            if len(places := np.flatnonzero(np.frombuffer(marks, dtype=bool))):
                segment, clock = self._roots(own, places)
                is_before = clock < self._probes[segment]
                np.maximum.at(before, segment[is_before], clock[is_before])
                np.minimum.at(after, segment[~is_before], clock[~is_before])
        roots = np.column_stack([before, after])
        is_cut = np.isfinite(roots).any(axis=1)
        self.is_settled &= ~is_cut
        owner, side = np.nonzero(np.isfinite(roots[is_cut]))
        return self.segments[is_cut].cut(owner, roots[is_cut][owner, side])[0]

    def _roots(self, guards: Sequence[Symbolic], places: Ints) -> tuple[Ints, Floats]:
        """For each guard that fails in a segment: the segment, and a time at which it begins or ceases to."""
        found, allowed = self.guards(guards, places)
        is_doubtful = (found.least < -allowed) & ~found.is_flat
        coefficients = found.coefficients[is_doubtful]
        bad = first_below(coefficients, -allowed[is_doubtful])
        fails = ~np.isnan(bad)
        segment, bad = places[np.nonzero(is_doubtful)[0][fails]], bad[fails]
        own = self.segments[segment]
        descending = coefficients[fails].T[::-1]
        good = (self._probes[segment] - own.centre) / own.radius
        for _ in range(_HALVINGS if len(segment) else 0):
            middle = good / 2 + bad / 2
            holds = np.polyval(descending, middle) >= 0
            good, bad = np.where(holds, middle, good), np.where(holds, bad, middle)
        return segment, own.centre + good * own.radius

    def _expansion(self, monomial: Monomial, places: Ints) -> Expansion:
        if (key := (monomial, places.tobytes())) not in self._expansions:
            atoms = self.shapes.atoms
            formula = Formula.of(atoms.formula(monomial), Frame(), atoms.span(monomial) or self.shapes.span)
            self._expansions[key] = Expansion(formula, self.segments[places])
        return self._expansions[key]


def cut_between_shapes(shapes: Shapes, segments: Segments, accuracy: float) -> Segments:
    """Until each has one shape for each group, with vertices close to polynomials. They come in order.

    Raises Fault and ModelError.
    """
    kept = []
    for _ in range(_MOST_ROUNDS):
        outlines = Outlines(shapes, segments)
        with np.errstate(all="ignore"):
            parts = outlines.unsettled(accuracy)
        kept.append(segments[outlines.is_settled])
        if not len(segments := parts[parts.order]):
            whole = Segments.join(kept)
            return whole[whole.order]
        if sum(map(len, kept)) + len(segments) > messages.MOST_SEGMENTS:
            break
    raise ModelError(messages.too_many_segments(shapes.span, messages.MOST_SEGMENTS))


def _monomials(sums: Iterable[Symbolic]) -> Iterator[Monomial]:
    return (monomial for each in sums for monomial, _ in each.terms if monomial)
