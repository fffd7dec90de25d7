"""The sweep, the evidence, the boxes and the root search, worked by hand. They run as plain Python.

The chain stays in `a` over each gap with a chance s from 1/4 to 1/2. Each reading has the likelihoods
1/4 in `a` and 1/2 in `b`, which the tape holds as 1/2 and 1.
"""

import math

import numpy as np
import pytest

from icthmc_dsl.analysis import analyse
from icthmc_dsl.data import gather
from icthmc_dsl.engine.search import box, checkpoints, evidence, expectation, root
from icthmc_dsl.engine.search.accuracy import set_accuracy
from icthmc_dsl.engine.sweep import at_origin, sweep
from icthmc_dsl.engine.tables import CONTROL, ENTRY
from icthmc_dsl.engine.workspace import Workspace
from icthmc_dsl.model.timeline.problem import pose
from icthmc_dsl.plan import make_plan
from icthmc_dsl.plan.tape import ANY_STATE, NONE, OUTCOME

CHAIN = f"states a, b\nrate a -> b in [{math.log(2)}, {math.log(4)}]\ninitial a = 1\n"
READINGS = "output y { a: Bernoulli(0.25), b: Bernoulli(0.5) }\nobserve y = 1 at t for t in 1..2\n"


class Job:
    """The tables of a model's one job."""

    def __init__(self, query, model=CHAIN + READINGS):
        specification = analyse(f"{model}query q = {query}")
        cohort = gather(specification, None).cohort
        problem, cases = pose(specification.chain, cohort, [specification.queries[0].cases(cohort)])
        tape = make_plan(problem, cases, 1e-6).tape
        self.workspace = Workspace(tape, np.zeros(1, OUTCOME), np.zeros(1, CONTROL))
        self.tables = self.workspace._operator, self.workspace._program, self.workspace._scratch
        self.messages = self.workspace._messages
        self.tape, self.job = tape, tape.jobs[0]
        control = self.workspace._operator.control[0]
        control.epoch = control.slack = 1
        control.end = control.payoff_job = NONE
        set_accuracy(control, 1e-10, 1, 1, 0)

    def loaded(self):
        expectation.load_payoff(*self.tables, self.messages.payoff, 0, 0)
        expectation._load_later(*self.tables, self.messages, self.job)
        return self


def message(*values, levels=0.0):
    entries = np.zeros(len(values), ENTRY)
    entries["low"] = entries["high"] = values
    entries["size"], entries["level"] = np.abs(values), levels
    entries["level"][entries["size"] == 0] = -np.inf
    return entries


def assert_between(low, exact, high, width=1e-6):
    assert np.all((low <= exact) & (exact <= high) & (np.subtract(high, low) <= width))


@pytest.mark.parametrize(("sign", "from_a"), [(1, 3 / 4), (-1, -7 / 8)])
def test_a_stage_weighs_and_then_crosses_its_gap(sign, from_a):
    values = message(sign, sign, 0)
    sweep(*Job("log_evidence(data)").tables, values, 1, 2)
    assert_between(values["low"][:2], [from_a, sign], values["high"][:2])  # s / 2 + (1 - s) from `a`


@pytest.mark.parametrize(("sign", "density"), [(1, math.log(2) / 4), (-1, -math.log(4) / 2)])
def test_an_exact_entry_takes_one_rate_for_the_stay_and_another_for_the_jump(sign, density):
    values = message(sign, sign, 0)
    job = Job("log_evidence(data)", CHAIN + "exact b\nobserve state = b at 1\n")
    sweep(*job.tables, values, 0, 1)
    assert_between(values["low"][0], density, values["high"][0])


def test_the_start_takes_the_worst_initial_distribution_or_state():
    job = Job("log_evidence(data)", "states a, b\ninitial a in [0.25, 0.5]\ninitial b in [0, 1]\n" + READINGS)
    entry = at_origin(*job.tables, message(4, 8), job.job)
    assert_between(entry.low, 6, entry.high)
    job.job.origin = ANY_STATE
    assert at_origin(*job.tables, message(4, 8, levels=[0, -1]), job.job).low == 8


def test_the_evidence_gets_back_the_scale_of_its_likelihoods():
    # It is (s (s / 2 + 1 - s) / 2 + 1 - s) / 4, at s = 1/2 and at s = 1/4.
    job = Job("log_evidence(data)")
    ends = evidence.evidence(*job.tables, job.messages, job.job, 0)
    assert_between(ends[0], math.log(11 / 64), ends[1])
    assert_between(ends[2], math.log(55 / 256), ends[3])


@pytest.mark.parametrize(
    ("ends", "values", "sign"),
    [
        ([[0.5, 0.8], [0.2, 0.5]], message(2, -1), 1),  # at least 0.5 * 2 - 0.5
        ([[0.5, 0.8], [0.2, 0.5]], message(1, -5), -1),  # at most 0.8 - 0.2 * 5
        ([[0.5, 0.8], [0.2, 0.5]], message(1, -2), 0),
        ([[0.5, 0.8], [0.2, 0.5]], message(1, -1), 0),  # a tie is left to the rounding, so it is not settled
        ([[0.5, 0.8], [0.2, 0.5]], message(1, -5, levels=[0, -1]), 1),
        ([[0, 1], [0, 1]], message(0, -1), -1),  # some process reaches the loss
        ([[0, 1], [0, 0]], message(0, -1), 1),  # none does
    ],
)
def test_a_box_settles_a_sign_only_for_all_its_distributions(ends, values, sign):
    assert box.settled_sign(np.array(ends, dtype=float), values, False, True) == sign


def test_the_mass_that_a_box_leaves_open_goes_to_the_worst_state():
    least = box._least_expectation(np.array([[0.5, 0.8], [0.2, 0.5]]), message(3, 1))
    assert 2 - 1e-12 < least <= 2


def test_the_first_box_is_the_range_of_the_filter():
    # The chance of `a` is s / (2 - s).
    job = Job("log_evidence(data until 1)")
    box.tighten_boxes(*job.tables, job.messages, job.job)
    least, most = job.tape.boxes[job.tape.stages["box"][0]].T
    assert_between(least, [1 / 7, 2 / 3], least + 1e-6, 2e-6)
    assert_between(most - 1e-6, [1 / 3, 6 / 7], most, 2e-6)


def test_a_gain_takes_the_least_later_evidence_and_a_loss_the_greatest():
    job = Job("P(a at 1)").loaded()
    for side, exact in ((1, [0.75 * 3 / 4, -0.25]), (-1, [-0.75 * 7 / 8, 0.25])):
        root.branch(job.messages, 2, 2, side, 0.25, 0.25)
        assert_between(job.messages.current["low"], exact, job.messages.current["high"])


@pytest.mark.parametrize(
    ("outer", "inner", "proved"),
    [(0.11, 0.112, (True, True)), (0.1, 0.11, (True, False)), (0.112, 0.12, (False, True))],
)
def test_a_probe_proves_only_the_ends_that_are_on_their_side_of_the_root(outer, inner, proved):
    # G(mu) = (1 - mu) (s / 2) (3 / 4) - mu (1 - s) at s = 1/4, whose root is 1/9.
    job = Job("P(a at 1)").loaded()
    *holds, estimate = root._probe(*job.tables, job.messages, job.job, 1.0, outer, inner, (0.0, 1.0))
    assert tuple(holds) == proved
    assert estimate == pytest.approx(1 / 9, abs=1e-6)


def test_the_search_brackets_both_bounds():
    job = Job("P(a at 1)").loaded()
    outer, inner = root.bracket_root(*job.tables, job.messages, job.job, 1.0, False)
    assert_between(outer, 1 / 9, inner)
    outer, inner = root.bracket_root(*job.tables, job.messages, job.job, -1.0, False)
    assert_between(inner, 7 / 23, outer)  # (s / 2) (7 / 8) against 1 - s, at s = 1/2


def test_recentring_moves_mu_under_the_same_rates():
    # With E[f] = 3 and the mass 4, mu = 0.5 gives 3 - 2 and the size 3 + 2.
    values = message(1)
    values["size"] = 5
    assert root._newton(1.0, 5.0, 1.0, 0.5) == 0.75
    root._recentre(values, 1, 1.0, 0.5, 0.75, 0.125)
    assert values[0].item() == (0.5, -0.5, 6, 0)


@pytest.mark.parametrize(
    ("estimate", "repeats", "following"),
    [(0.625, 0, (0.625, 0.125, 3)), (0.75, 2, (0.5, 0.25, 1)), (0.75, 0, (0.4, math.inf, 0))],
)
def test_newton_gives_way_to_bisection_once_its_moves_stop_shrinking(estimate, repeats, following):
    assert root._next_guess(root.Guess(0.5, 0.25, repeats), estimate, 0.4, 1e-6, False) == following


def test_the_checkpoints_of_a_sweep_have_slots_of_their_own():
    for rows in range(1, 600):
        slots, (row, slot) = [], checkpoints.checkpoint_before(rows, rows)
        while row:
            slots.append(slot)
            row, slot = checkpoints.checkpoint_before(row, rows)
        assert len(set(slots)) == len(slots) and max(slots, default=-1) < checkpoints.slots_for(rows)


def test_a_box_that_may_allow_impossible_states_needs_mass_on_a_loss():
    assert box.settled_sign(np.array([[0.0, 1], [0, 1]]), message(0, -1), False, False) == 0
    assert box.settled_sign(np.array([[0.0, 1], [0.1, 1]]), message(0, -1), False, False) == -1


def test_a_guessing_sweep_finds_the_root_across_switches_but_proves_nothing():
    edges = ("a -> b", "b -> c", "c -> a", "b -> a")
    rates = "".join(f"rate {edge} in [1, 2]\n" for edge in edges)
    readings = "output y { a: Normal(0, 1), b: Normal(1, 1), c: Normal(2, 1) }\nobserve y = 1.7 at 2\n"
    job = Job("P(b at 2)", f"states a, b, c\n{rates}initial a = 1\n{readings}").loaded()
    outer, inner = root.bracket_root(*job.tables, job.messages, job.job, 1.0, False)
    probe = *job.tables, job.messages, job.job, 1.0, outer - 1e-6, inner + 1e-6, (0.0, 1.0)
    assert root._probe(*probe)[:2] == (True, True)
    job.tables[0].control[0].is_guessing = True
    *holds, estimate = root._probe(*probe)
    assert not any(holds)
    assert outer - 1e-7 <= estimate <= inner + 1e-7
