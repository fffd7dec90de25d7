"""Each case as a job for an ordinary chain. With nothing to choose, a total needs no ledger."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import assert_never

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.graphs import closed_classes
from icthmc_dsl.model.chain.products import sparing
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.parameters.member_numbers import MemberNumbers
from icthmc_dsl.model.parameters.numbers import Numbers
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.model.queries.questions import (
    Average,
    Event,
    Evidence,
    Expectation,
    Likeliest,
    Quantile,
    Total,
    Wait,
)
from icthmc_dsl.model.timeline.problem import Problem
from icthmc_dsl.model.timeline.timeline import NO_ROW
from icthmc_dsl.plan.builder import Leg, TapeBuilder
from icthmc_dsl.plan.lowering import whole_portion
from icthmc_dsl.plan.members.labels import Labels, labelled
from icthmc_dsl.plan.members.tape import MEMBER_RATE_SET, RUNS, Ending, MemberPlan, MemberTape
from icthmc_dsl.plan.placing import place
from icthmc_dsl.plan.portion import Portion
from icthmc_dsl.plan.questions import paths
from icthmc_dsl.plan.questions.final import add_final_payoff
from icthmc_dsl.plan.rate_sets import join, lay_out
from icthmc_dsl.plan.tape import EVIDENCE, JOB, NONE, PAYOFF, Table

_LEAST_LIKELIHOOD = 1e-290  # a smaller one is only known to lie between 0 and this
_NO_LABELS = np.zeros(0, dtype=np.int64)


def make_member_plan(
    problem: Problem, numbers: MemberNumbers, parts: Sequence[Cases], is_sure: Sequence[Bools]
) -> MemberPlan:
    """`is_sure` says of each part's cases whether every member can produce their rows."""
    planner = _Planner(problem, numbers)
    portions = [list(planner.lowered(*each)) for each in zip(parts, numbers.payoffs, is_sure, strict=True)]
    jobs = join([np.zeros(0, JOB), *(each.jobs for part in portions for each in part)])
    job_of_case = []
    first = 0
    for part in portions:
        case = np.concatenate([each.case for each in part])
        job_of_case.append(first + case.argsort())
        first += len(case)
    tape, scales = planner.tape(jobs)
    sums = np.append(0, np.append(scales, 0)[problem.timeline.row].astype(np.longdouble).cumsum())
    log_scales = (sums[jobs["end"]] - sums[jobs["first"]]).astype(np.float64)
    curves = problem.rates.curves
    time_degree = curves.coefficients.shape[1] - 1 if curves else 0
    return MemberPlan(
        tape, planner.labels, planner.endings, job_of_case, log_scales, time_degree, planner.rate_labels
    )


class _Planner:
    def __init__(self, problem: Problem, numbers: MemberNumbers) -> None:
        self._problem = problem
        self._numbers = numbers
        self.labels = Labels()
        self.endings: list[Ending] = []
        self._builder = TapeBuilder(labelled(problem, numbers, self.labels), 0.0, None)
        self.rate_labels = self._builder.problem.rates.lower.astype(np.int64)
        self._least_rates = self.labels.ranges[:, 0]  # by their labels
        self._totals: dict[int, tuple[Function, float]] = {}  # by their first rate sets

    @cached_property
    def _varying(self) -> TapeBuilder:
        """For rates that never settle: what is left in their tail is bounded as if they could vary."""
        return TapeBuilder(self._problem, 0.0, None)

    def lowered(self, cases: Cases, payoffs: Numbers | None, is_sure: Bools) -> Iterator[Portion]:
        whole = whole_portion(self._builder, cases)
        values = self._payoff_labels(cases, payoffs)
        for part in whole.split(cases.question):
            question = cases.question[part.case[0]]
            match asked := cases.questions[question]:
                case Evidence():
                    part.jobs["kind"] = EVIDENCE
                    part.jobs["past"] = part.jobs["future"] = part.windows.end
                    yield part
                case Expectation():
                    yield from self._instant(asked, values[question], part, is_sure)
                case Event():
                    yield from self._event(asked, part)
                case Total():
                    yield from self._total(asked, asked.reward, None, part)
                case Wait():
                    yield from self._total(
                        asked, asked.counted(self._problem.rates.source), asked.target, part
                    )
                case Average():
                    yield from self._average(asked.function, _NO_LABELS, part, is_sure)
                case Likeliest() | Quantile():
                    raise AssertionError("the runner asks it as expectations or events")
                case _:
                    assert_never(asked)

    def _payoff_labels(self, cases: Cases, payoffs: Numbers | None) -> Ints:
        asked = [each for each in cases.questions if isinstance(each, Expectation)]
        low = np.array([each.payoff for each in asked])
        high = np.array([each.payoff if each.upper_payoff is None else each.upper_payoff for each in asked])
        return self.labels.of_table(payoffs, low, high)

    def _instant(
        self, asked: Expectation, payoff: Ints, portion: Portion, is_sure: Bools
    ) -> Iterator[Portion]:
        is_finite = np.isfinite(portion.begin)
        if len(finite := portion.where(is_finite)):
            finite.jobs["payoff"] = self._payoff(payoff)
            place(self._builder, finite, finite.times, [self._builder.plain])
            yield finite
        endless = portion.where(~is_finite)
        if asked.upper_payoff is None:
            yield from self._average(Function(asked.payoff), _NO_LABELS, endless, is_sure)
        else:
            yield from self._average(Function(np.zeros(len(payoff))), payoff, endless, is_sure)

    def _average(
        self, function: Function, state_labels: Ints, portion: Portion, is_sure: Bools
    ) -> Iterator[Portion]:
        for part in portion.split(portion.windows.final_regime):
            part.jobs["payoff"] = self._ending(part, lambda rates: rates, function, 0.0, True, state_labels)
            place(self._builder, part, part.windows.settled_at[:, None], [self._builder.plain])
            if (state := self._always_reached(self.endings[-1].chain)) != NONE:
                # The chain forgets its past, whose numbers would only add variables and remainders.
                forgets = is_sure[part.case]
                part.jobs["origin"][forgets] = state
                for first, end in RUNS:
                    part.jobs[end][forgets] = part.jobs[first][forgets]
            yield part

    def _always_reached(self, chain: Rows) -> int:
        """A state that every member can reach from everywhere, or NONE."""
        is_certain = self._least_rates[chain.lower.astype(np.int64)] > 0
        label, is_closed = closed_classes(chain.size, chain.source[is_certain], chain.target[is_certain])
        return int(is_closed.argmax()) if np.ptp(label[is_closed]) == 0 else NONE

    def _event(self, asked: Event, portion: Portion) -> Iterator[Portion]:
        for part, marks, legs, truth, last_chain in paths.alike(self._builder, asked, portion):
            if last_chain is None:
                part.jobs["payoff"] = self._payoff(truth)
            elif part.windows.tail:
                varying = self._varying
                _, low, _, _, high = varying.payoffs[
                    add_final_payoff(varying, part.windows, last_chain, truth)
                ]
                values = varying.values.joined()
                ends = values[low : low + len(truth)], values[high : high + len(truth)]
                part.jobs["payoff"] = self._payoff(self.labels.of_ranges(*ends))
            else:
                part.jobs["payoff"] = self._ending(part, last_chain, Function(truth), 0.0, is_average=True)
            place(self._builder, part, marks, legs)
            yield part

    def _total(
        self, asked: Total | Wait, reward: Function, target: Bools | None, portion: Portion
    ) -> Iterator[Portion]:
        stays = np.zeros(len(reward.states), dtype=bool) if target is None else target
        stopped = partial(Regimes.stopped, states=stays)
        is_endless = np.isinf(portion.end) | (target is not None)
        for part in portion.split(portion.discount, is_endless, portion.windows.ending * is_endless):
            discount = float(part.discount[0])
            marks = np.column_stack([part.begin, part.end])
            if np.isfinite(part.end[0]) and target is None:
                part.jobs["payoff"] = self._payoff(np.zeros(len(stays)))
            else:
                marks[:, 1] = np.maximum(part.begin, part.windows.settled_at)
                if part.windows.tail:
                    from icthmc_dsl.plan.questions.endless import range_in_tail  # scipy is slow to import

                    ends = range_in_tail(self._varying, part, reward, target, asked.span)
                    part.jobs["payoff"] = self._payoff(self.labels.of_ranges(*ends))
                else:
                    part.jobs["payoff"] = self._ending(part, stopped, reward, discount, is_average=False)
            place(self._builder, part, marks, [self._builder.plain, self._counting(reward, discount, stays)])
            yield part

    def _counting(self, reward: Function, discount: float, stays: Bools) -> Leg:
        builder = self._builder
        key = "total", reward.amounts.tobytes(), discount, stays.tobytes()
        first = builder.add_family(key, lambda: builder.problem.rates.stopped(stays))
        self._totals[first] = reward, discount
        first_action = builder.add_actions(("stopped", stays.tobytes()), partial(sparing, states=stays))
        return Leg(first, len(stays), first_action=first_action)

    def _ending(
        self,
        part: Portion,
        built_on: Callable[[Regimes], Regimes],
        function: Function,
        discount: float,
        is_average: bool,
        state_labels: Ints = _NO_LABELS,
    ) -> int:
        chain = built_on(self._builder.problem.rates.take(part.windows.final_regime[:1]))[0]
        labels = self.labels.new(np.tile([-np.inf, np.inf], (chain.size, 1)))
        self.endings.append(Ending(int(labels[0]), chain, function, discount, is_average, state_labels))
        return self._payoff(labels)

    def _payoff(self, labels: np.ndarray) -> int:
        return self._builder.add_payoff(labels, labels, labels, labels)

    def tape(self, jobs: Table) -> tuple[MemberTape, Floats]:
        """And the logarithm of each row's scale."""
        builder = self._builder
        laid_out = lay_out(builder.families)
        rate_sets, amounts = self._rate_sets(laid_out.rate_sets)
        likelihoods, likelihood_labels, scales = self._likelihoods()
        tape = MemberTape(
            states=len(self._problem.states),
            jobs=jobs,
            stages=join(builder.stages),
            rate_sets=rate_sets,
            start=laid_out.start,
            target=laid_out.target.astype(np.int64),
            label=laid_out.lower.astype(np.int64),
            amounts=amounts,
            relabellings=builder.relabellings.joined(),
            likelihoods=likelihoods,
            likelihood_labels=likelihood_labels,
            payoffs=np.array(builder.payoffs, PAYOFF),
            payoff_labels=builder.values.joined().astype(np.int64),
        )
        return tape, scales

    def _rate_sets(self, laid_out: Table) -> tuple[Table, Floats]:
        rates = self._problem.rates
        table = np.zeros(len(laid_out), MEMBER_RATE_SET)
        table["first_row"] = laid_out["first_row"]
        table["rows"] = laid_out["rows"]
        table["reward"] = table["amount"] = NONE
        if curves := rates.curves:
            # The initial sets and the actions have numbers of their own here, but are never crossed.
            regime = np.minimum(self._builder.regime_of_rate_set, len(rates) - 1)
            table["centre"] = curves.centre[regime]
            table["radius"] = np.where(curves.count.any(axis=1), curves.radius, 0)[regime]
        amounts = np.zeros(0)
        for first, (reward, discount) in self._totals.items():
            own = table[first : first + len(rates)]
            own["discount"] = discount
            own["reward"] = len(amounts)
            if reward.edges is not None:
                own["amount"] = len(amounts) + len(reward.states)
            amounts = np.append(amounts, reward.amounts)
        return table, amounts

    def _likelihoods(self) -> tuple[Floats, Ints, Floats]:
        """Only the states that are possible count, so that no other sets a message's scale."""
        problem, possibility = self._problem, self._builder.possibility
        row = problem.timeline.row
        is_possible = np.zeros(problem.log_likelihood.shape, dtype=bool)
        is_read = row != NO_ROW
        np.logical_or.at(is_possible, row[is_read], possibility.supports[possibility.support[is_read]])
        logs = np.where(is_possible, problem.log_likelihood, -np.inf)
        scales = np.where(is_possible.any(axis=1), logs.max(axis=1, initial=-np.inf), 0)
        likelihoods = np.exp(logs - scales[:, None])
        with np.errstate(invalid="ignore"):
            least = np.where(is_possible, np.exp(problem.least_log_likelihood - logs), 0)
        numbers = self._numbers.likelihoods
        if (is_lost := is_possible & (likelihoods < _LEAST_LIKELIHOOD)).any():
            likelihoods[is_lost] = _LEAST_LIKELIHOOD
            least[is_lost] = 0
            numbers = numbers and replace(numbers, number=np.where(is_lost, NONE, numbers.number))
        return likelihoods, self.labels.of_table(numbers, least, 1.0 * is_possible), scales
