"""Boxes with some or all of the uncertainty pinned at the model's centre: the estimates, if it has any."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from icthmc_dsl.diagnostics import Span, raise_errors
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.parameters.box import Box
from icthmc_dsl.model.parameters.joint import Clause, Joint, Projection, Role, Term, layout
from icthmc_dsl.model.parameters.joint.centre import Centre
from icthmc_dsl.model.parameters.joint.clauses import named_in
from icthmc_dsl.model.segments.centre import MovingCentre
from icthmc_dsl.model.segments.members import MovingRates
from icthmc_dsl.model.segments.segments import Segments
from icthmc_dsl.model.timeline.initial import InitialSets


def has_estimates(chain: Chain) -> bool:
    return any(joint.has_estimates for joint in (chain.joint, chain.initial_rule) if joint)


class Pins:
    """The centre of a chain's rates, which are `regimes` at the values of `covariates`, or on `segments`."""

    def __init__(
        self,
        chain: Chain,
        regimes: Regimes,
        covariates: Mapping[str, Floats],
        starts: InitialSets | None = None,
        segments: Segments | None = None,
    ) -> None:
        assert chain.joint is not None
        self.chain = chain
        self.joint = chain.joint
        self.regimes = regimes
        self.starts = starts  # if each subject has its own
        self.unknowns = self.joint.edges
        moving = None if segments is None else MovingRates(self.joint, regimes, segments)
        joint, covariates = (moving.steady, moving.steady_values) if moving else (self.joint, covariates)
        if joint.covariates:
            self._first = Centre.of(joint.at({name: column[:1] for name, column in covariates.items()}))
            self._all = Centre.of(layout.without_initial(joint).at(covariates))
        else:
            self._first = self._all = Centre.of(joint)
        self._moving = moving and MovingCentre(moving, self._all.values.reshape(-1, joint.size))

    @cached_property
    def point(self) -> Box:
        """Every rate at its centre."""
        lower, upper = self.regimes.lower, self.regimes.upper
        if self._moving:
            return self._moving.box
        if len(self.unknowns):
            rates = self._all.values.reshape(-1, self.joint.size)[:, self.unknowns].clip(lower, upper)
        else:
            rates = lower / 2 + upper / 2
        return Box(np.ones(len(self.regimes.target), dtype=bool), rates, rates, None)

    @cached_property
    def initial(self) -> Floats:
        """That of the first subject, if each has its own."""
        if self.starts:
            return self.starts.centres[0][self.starts.of_subject[0]]
        is_initial = self.joint.is_initial
        size = len(self.chain.states)
        weights = np.bincount(self.joint.target[is_initial], self._first.values[is_initial], size) * 1.0
        weights = weights if weights.any() else np.ones(size)
        return weights / weights.sum()

    @property
    def conflict(self) -> Span | None:
        found = self._first.conflict or self._all.conflict
        if found or not self._moving:
            return found
        return self._moving.outside or (self._moving.broken if self.estimates_fix_rates else None)

    @property
    def estimates_fix_rates(self) -> bool:
        if not len(self.unknowns):
            return bool((self.regimes.lower == self.regimes.upper).all())
        if self._moving and self._moving.is_open:
            return False
        is_open = self._all.is_open.reshape(-1, self.joint.size)
        return not is_open[:, np.append(self.unknowns, self._parameters_in_use)].any()

    def open_rate(self) -> tuple[Span | None, tuple[float, float] | None]:
        """A statement that keeps the estimates from fixing the rates, and its ends if they alone limit it."""
        if not len(self.unknowns):
            return None, None
        is_open = self._all.is_open.reshape(-1, self.joint.size)
        suspects = np.append(self._parameters_in_use, self.unknowns)
        if not len(suspects := suspects[is_open[:, suspects].any(axis=0)]):
            assert isinstance(self._moving, MovingCentre)
            return self._moving.open_span, None
        # Among rates that a constraint joins, all are open if one is.
        for unknown in suspects.tolist():
            if self.joint.definition[unknown] < 0:
                continue
            clause, row = self.joint.item(self.joint.definition[unknown])
            if clause.role is Role.HULL or (clause.estimate is None and len(clause.forms) > 1):
                if not clause.is_plain or clause.covariates or _is_constrained(self.joint, unknown):
                    return clause.span, None
                low, high = (float(form[0].values[row]) for form in clause.forms)
                return clause.span, (low, high)
        return self.joint.span(int(suspects[0])), None

    @cached_property
    def estimates_fix_initial(self) -> bool:
        if self.chain.initial is None:
            return len(self.chain.states) == 1
        return not self._first.is_open[self.joint.is_initial].any()

    @cached_property
    def _parameters_in_use(self) -> Ints:
        joints = filter(None, (self.joint, self.chain.initial_rule))
        named = np.concatenate(
            [named_in(self.joint.clauses), *(joint.formula_parameters for joint in joints)]
        )
        return np.intersect1d(named, np.flatnonzero(self.joint.source < 0))

    def uncertain_parameters(self, others: Iterable[int] = ()) -> list[int]:
        """Among those that the chain uses, and the others."""
        if not (used := sorted({*self._parameters_in_use.tolist(), *others})):
            return []
        ends = Projection(self.joint)
        return [u for u in used if ends.lower[u] != ends.upper[u]]

    def parameter(self, unknown: int) -> Fraction:
        return self._first.parameters.get(unknown, Fraction(repr(float(self._first.values[unknown]))))

    def is_open(self, unknown: int) -> bool:
        """Whether the estimates leave a parameter uncertain."""
        return bool(self._first.is_open[unknown])

    def members(self, outputs: Sequence[Output]) -> dict[Output, Output]:
        """The central one of each imprecise output."""
        return {
            output: output.central({unknown: float(self.parameter(unknown)) for unknown in output.parameters})
            for output in outputs
            if output.is_imprecise
        }

    def box(self, edges: Bools | bool = True, initial: bool = True) -> Box:
        """By default all is pinned, and the box is a point."""
        pinned = np.broadcast_to(edges, len(self.regimes.target))
        if not initial:
            return replace(self.point, edges=pinned)
        centres = self.starts.centres[0][self.starts.of_subject] if self.starts else self.initial[None]
        return replace(self.point, edges=pinned, initial=centres)

    def with_parameter(self, unknown: int, with_ranges: Callable[[Joint, Joint], Joint]) -> Chain:
        """This leaves polytopes rather than a box, so it projects afresh. Raises ModelError.

        `with_ranges` renews the ends of the formulas in a joint set, from the parameters of another.
        """
        joint = _equated(self.joint, unknown, self.parameter(unknown))
        rule = self.chain.initial_rule and with_ranges(self.chain.initial_rule, joint)
        joint = with_ranges(joint, joint)
        projection = Projection(joint)
        raise_errors(projection.diagnostics)
        rates, edges = layout.rate_rows(projection)
        initial = self.chain.initial if self.chain.starts_by_subject else layout.initial_row(projection)
        chain = replace(
            self.chain, rates=rates, initial=initial, joint=replace(joint, edges=edges), initial_rule=rule
        )
        return chain.with_minimiser(chain.minimiser)


def _is_constrained(joint: Joint, unknown: int) -> bool:
    return any(unknown in clause.unknowns for clause in joint.clauses if clause.is_relation)


def _equated(joint: Joint, unknown: int, value: Fraction) -> Joint:
    one = Frame(1, {})
    span = joint.span(unknown)
    form = Term(np.zeros(1, np.int64), np.array([unknown]), Fraction(1), one), Term.of(-value, one)
    pin = Clause(Role.ZERO, span, span, np.zeros((1, 0), dtype=np.int64), (form,))
    return replace(joint, clauses=(pin, *joint.clauses))
