"""A query's rows as Taylor models, on any boxes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from icthmc_dsl.constant_rates.formula import combined, degree
from icthmc_dsl.constant_rates.sweeps import Fractions, Sweeps
from icthmc_dsl.constant_rates.usage import incidence, stage_runs, work_of_jobs
from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.formulas.polynomials import Basis, Boxes, Polynomials
from icthmc_dsl.model.queries.combination import Leaf, Node, Part, select
from icthmc_dsl.plan.members import MemberPlan
from icthmc_dsl.plan.tape import EVIDENCE
from icthmc_dsl.records import dataclass

MOST_STAGES = 20_000_000  # that all jobs pass through together; one sweep of more takes over a minute
OVERHEAD = 12  # a term's own cost, in monomials
_CHUNK_WORK = 3e8  # about 50 ms, so that Ctrl-C is taken and threads have enough to share
_CHUNK_ENTRIES = 2_000_000  # of the boxes' numbers


@dataclass(frozen=True, eq=False)
class Enclosures:
    plan: MemberPlan
    node: Node
    leaves: Sequence[Leaf]  # of all rows
    size: int
    threads: int

    @property
    def is_too_long(self) -> bool:
        return bool(stage_runs(self.plan)[1].sum() > MOST_STAGES)

    @cached_property
    def _sweeps(self) -> Sweeps:
        return Sweeps(self.plan)

    @cached_property
    def _jobs(self) -> tuple[Ints, Ints]:
        """The pairs of a row and a job that it needs."""
        return self._jobs_of(self.leaves)

    def _jobs_of(self, leaves: Sequence[Leaf]) -> tuple[Ints, Ints]:
        jobs = [self.plan.job_of_case[leaf.place][leaf.case] for leaf in leaves]
        return np.concatenate([leaf.owner for leaf in leaves]), np.concatenate(jobs)

    @cached_property
    def labels(self) -> csr_array:
        """Rows x the labels that they read."""
        return incidence(*self._jobs, (self.size, len(self.plan.tape.jobs))) @ self._sweeps.labels

    @cached_property
    def work(self) -> Floats:
        """Of one sweep of each row, for each monomial."""
        row, job = self._jobs
        return np.bincount(row, work_of_jobs(self.plan)[job], self.size).astype(np.float64)

    @cached_property
    def is_bounded(self) -> Bools:
        """Whether each of the row's plain ranges is."""
        is_unbounded = ~np.isfinite(self.plan.ranges).all(axis=1) & ~self._sweeps.is_own
        return ~(self.labels @ is_unbounded)

    @cached_property
    def _shares_evidence(self) -> Bools:
        """Whether the row is linear in parts with one denominator, and so needs no series for a quotient."""
        row, job = self._jobs
        jobs = self.plan.tape.jobs[job]
        first = np.unique(row, return_index=True)[1][row]
        differs = (jobs["kind"] == EVIDENCE) | (degree(self.node) > 1)
        for name in ("first", "end", "origin", "initial_rate_set"):
            differs |= jobs[name] != jobs[name][first]
        return np.bincount(row, differs, self.size) == 0

    @cached_property
    def _numbers(self) -> Ints:
        """About how many Taylor models each row holds for a box."""
        return np.diff(self.labels.indptr) + 4 * np.bincount(self._jobs[0], minlength=self.size)

    def of(self, rows: Ints, origin: Ints, boxes: Boxes, basis: Basis, accuracy: float) -> Fractions:
        """Each row on its own box. The chunks do not depend on the threads, so neither do the results."""
        share = np.maximum(
            self.work[rows] * (basis.size + OVERHEAD) / _CHUNK_WORK,
            self._numbers[rows] * basis.size * (self.plan.time_degree + 1) / _CHUNK_ENTRIES,
        )
        cuts = [*np.unique(np.cumsum(np.minimum(share, 1)) // 1, return_index=True)[1].tolist(), len(rows)]

        def chunk(part: slice) -> Fractions:
            own = Boxes(boxes.coordinates[part], boxes.centre[part], boxes.radius[part])
            return self._of(rows[part], origin[part], own, basis, accuracy)

        first, *others = map(slice, cuts, cuts[1:])
        found = [chunk(first)]  # on its own, as it fills the caches that the others read
        if not others:
            return found[0]
        pool = ThreadPoolExecutor(self.threads)
        try:
            found += pool.map(chunk, others)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return Fractions(
            _joined([each.numerator for each in found]),
            _joined([each.denominator for each in found]),
            np.concatenate([each.log_scale for each in found]),
        )

    def _of(self, rows: Ints, origin: Ints, boxes: Boxes, basis: Basis, accuracy: float) -> Fractions:
        node, leaves = select(self.node, rows)
        box, job = self._jobs_of(leaves)
        first = np.unique(box, return_index=True)[1]
        is_shared = self._shares_evidence[rows]
        like = np.where(is_shared[box], first[box], np.arange(len(job)))
        fractions = self._sweeps.fractions(job, box, origin[box], like, boxes, basis, accuracy)
        if isinstance(node, Part):
            return fractions
        ends = np.cumsum([0, *(len(leaf.case) for leaf in leaves)]).tolist()

        def formula_of(values: Polynomials) -> Polynomials:
            return combined(node, [values.take(part) for part in map(slice, ends, ends[1:])])

        if not is_shared.any():
            return Fractions.whole(formula_of(fractions.quotients()))
        denominator = fractions.denominator.take(first)
        constant = formula_of(Polynomials.constant(basis, np.zeros(len(job))))
        numerator = formula_of(fractions.numerator) - constant + constant * denominator
        if not is_shared.all():
            whole = Fractions.whole(formula_of(fractions.quotients()))
            numerator = numerator.where(is_shared, whole.numerator)
            denominator = denominator.where(is_shared, whole.denominator)
        return Fractions(numerator, denominator, np.full(len(rows), np.nan))


def _joined(parts: Sequence[Polynomials]) -> Polynomials:
    coefficients = np.concatenate([each.coefficients for each in parts])
    return Polynomials(parts[0].basis, coefficients, np.concatenate([each.remainder for each in parts]))
