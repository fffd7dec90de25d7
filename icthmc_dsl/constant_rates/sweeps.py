"""Jobs' values on boxes, as fractions of Taylor models."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from icthmc_dsl.constant_rates.endings import EndlessChain
from icthmc_dsl.constant_rates.usage import labels_of_jobs
from icthmc_dsl.engine.polynomial.calls import sweep
from icthmc_dsl.model.arrays import Bools, Floats, Ints, ranges
from icthmc_dsl.model.formulas.polynomials import Basis, Boxes, Polynomials, apply
from icthmc_dsl.model.parameters.expansion import expand
from icthmc_dsl.plan.members import MemberPlan
from icthmc_dsl.plan.members.tape import Ending
from icthmc_dsl.plan.tape import EVIDENCE
from icthmc_dsl.records import dataclass

_LEAST_EXPONENT = -1000  # a numerator further below its denominator is only known to be small
_LOG_ROUNDING = 1e-14  # of the logarithm of a scale


@dataclass(frozen=True, eq=False)
class Fractions:
    """No denominator is negative, and one is 0 just where the member cannot produce the rows.

    Where `log_scale` is not NaN, the value is that plus the numerator's logarithm. The denominator is then 1.
    """

    numerator: Polynomials
    denominator: Polynomials
    log_scale: Floats

    @classmethod
    def whole(cls, values: Polynomials) -> "Fractions":
        return cls(
            values, Polynomials.constant(values.basis, np.ones(len(values))), np.full(len(values), np.nan)
        )

    def take(self, chosen: Ints | slice) -> "Fractions":
        return Fractions(self.numerator.take(chosen), self.denominator.take(chosen), self.log_scale[chosen])

    def quotients(self) -> Polynomials:
        """The values."""
        is_logged = ~np.isnan(self.log_scale)
        if not is_logged.any():
            return self._divided()
        scale = np.nan_to_num(self.log_scale)
        logs = apply("log", self.numerator) + Polynomials.constant(
            self.numerator.basis, scale, log_slack(scale)
        )
        return logs if is_logged.all() else logs.where(is_logged, self._divided())

    def _divided(self) -> Polynomials:
        if self.denominator.coefficients[:, :, 1:].any():
            return self.numerator / self.denominator
        low, high = self.denominator.range()
        with np.errstate(all="ignore"):
            slack = np.where(low > 0, 1.001 * (high - low) / low + 2.0**-51, np.inf)
            factor = Polynomials.constant(self.numerator.basis, 1 / high, slack / high)
        return self.numerator * factor


def log_slack(scale: Floats) -> Floats:
    """For the rounding of a scale's logarithm, and of what is added to it."""
    return _LOG_ROUNDING * (np.abs(scale) + 1)


class Sweeps:
    def __init__(self, plan: MemberPlan) -> None:
        self.plan = plan
        self.labels = labels_of_jobs(plan)
        is_own = np.zeros(plan.labels.count, dtype=bool)
        for first, formulas in plan.labels.formulas:
            is_own[first : first + formulas.size] = True
        for ending in plan.endings:
            is_own[ending.first_label : ending.first_label + ending.chain.size] = True
        self.is_own: Bools = is_own  # whether each box has its own number for the label
        self._own = self.labels.multiply(is_own).tocsr()
        self._own.eliminate_zeros()

    def fractions(
        self, job: Ints, box: Ints, origin: Ints, like: Ints, boxes: Boxes, basis: Basis, accuracy: float
    ) -> Fractions:
        """For each job in its box, from its origin: a state, or NONE for the job's own start.

        Each takes the denominator of the place that it is `like`, which has the same evidence and box.
        """
        plan = self.plan
        counts = np.diff(self._own.indptr)[job]
        labels = self._own.indices[ranges(self._own.indptr[job], counts)]
        keys = np.unique(box.repeat(counts) * plan.labels.count + labels)
        owner, label = np.divmod(keys, plan.labels.count)
        numbers = self._expanded(owner, label, boxes, basis)
        for chain, endings in self._endless:
            self._solve(chain, endings, keys, numbers)
        is_failed = np.zeros(len(boxes.centre), dtype=bool)
        # Any other number falls back on its range, so a failed box's denominator still holds.
        is_unknown = np.isinf(numbers.remainder) & np.isinf(plan.ranges[label, 1])
        is_failed[owner[is_unknown]] = True
        numbers.remainder[is_unknown] = 0
        order = np.argsort(box, kind="stable")
        found = sweep(plan, numbers, label, owner, (job[order], box[order], origin[order]), accuracy)
        back = order.argsort()
        exponents = np.column_stack([found[2][back, 0], found[2][back[like], 1]])
        fractions = self._scaled(job, found[0].take(back), found[1].take(back[like]), exponents)
        fractions.numerator.remainder[is_failed[box]] = np.inf
        return fractions

    def _expanded(self, owner: Ints, label: Ints, boxes: Boxes, basis: Basis) -> Polynomials:
        degree = self.plan.time_degree
        numbers = Polynomials(basis, np.zeros((len(label), degree + 1, basis.size)), np.zeros(len(label)))
        for first, formulas in self.plan.labels.formulas:
            if len(own := np.flatnonzero((label >= first) & (label < first + formulas.size))):
                found = expand(
                    formulas, label[own] - first, boxes, owner[own], basis, degree * bool(formulas.growing)
                )
                numbers.coefficients[own, : found.time_degree + 1] = found.coefficients
                numbers.remainder[own] = found.remainder
        return numbers

    @cached_property
    def _endless(self) -> list[tuple[EndlessChain, tuple[Ints, Ints]]]:
        """Endings that are solved together: the first label of each, and those of its edges."""
        alike: dict[tuple, list[Ending]] = defaultdict(list)
        for each in self.plan.endings:
            shape = each.chain.start.tobytes(), each.chain.target.tobytes(), (each.chain.lower > 0).tobytes()
            amounts = each.function.amounts.tobytes(), each.state_labels.tobytes()
            alike[*shape, *amounts, each.discount, each.is_average].append(each)
        groups = []
        for endings in alike.values():
            chain = EndlessChain(endings[0])
            edges = np.array([each.chain.lower[chain.edges] for each in endings], dtype=np.int64)
            groups.append((chain, (np.array([each.first_label for each in endings]), edges)))
        return groups

    def _solve(
        self, chain: EndlessChain, endings: tuple[Ints, Ints], keys: Ints, numbers: Polynomials
    ) -> None:
        """Fills in the numbers of these endings."""
        firsts, edges = endings
        label = keys % self.plan.labels.count
        if not len(places := np.flatnonzero(np.isin(label, firsts))):
            return
        edges = edges[firsts.searchsorted(label[places])]
        bases = (keys - label)[places, None]

        def numbers_of(labels: Ints) -> Polynomials:
            own = numbers.take(np.minimum(keys.searchsorted((bases + labels).ravel()), len(keys) - 1))
            in_time = np.abs(own.coefficients[:, 1:]).sum(axis=(1, 2))
            own = Polynomials(own.basis, own.coefficients[:, :1], own.remainder + 2 * in_time)
            plain = Polynomials.between(own.basis, *self.plan.ranges[labels.ravel()].T)
            return own.where(self.is_own[labels.ravel()], plain)

        rates = numbers_of(edges)
        amounts = numbers_of(np.tile(chain.ending.state_labels, (len(places), 1)))
        least, most = (end.reshape(edges.shape) for end in rates.range())
        found = chain.values(
            rates, least.clip(min=0), np.minimum(most, 2 * self.plan.ranges[edges, 1]), amounts
        )
        states = (places[:, None] + np.arange(chain.ending.chain.size)).ravel()
        numbers.coefficients[states, :1] = found.coefficients
        numbers.remainder[states] = found.remainder

    def _scaled(
        self, job: Ints, numerator: Polynomials, denominator: Polynomials, exponents: Ints
    ) -> Fractions:
        shift = exponents[:, 0] - exponents[:, 1]
        if shift.any():
            with np.errstate(over="ignore"):
                scaled = numerator * np.ldexp(1.0, np.maximum(shift, _LEAST_EXPONENT))
            is_lost = shift < _LEAST_EXPONENT
            scaled.remainder[is_lost] += np.maximum(*np.abs(scaled.take(is_lost).range()))
            numerator = scaled
        is_evidence = self.plan.tape.jobs["kind"][job] == EVIDENCE
        if not is_evidence.any():
            return Fractions(numerator, denominator, np.full(len(job), np.nan))
        scales = self.plan.log_scales[job], np.log(2) * exponents[:, 1]
        # The two may cancel, and leave a sum that is less sure than its size suggests.
        doubt = 2 * _LOG_ROUNDING * np.minimum(*np.abs(scales))
        ones = Polynomials.constant(numerator.basis, np.ones(len(job)))
        likelihood = denominator * Polynomials.constant(numerator.basis, np.ones(len(job)), doubt)
        return Fractions(
            likelihood.where(is_evidence, numerator),
            ones.where(is_evidence, denominator),
            np.where(is_evidence, np.add(*scales), np.nan),
        )
