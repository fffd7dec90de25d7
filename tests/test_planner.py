"""Tapes that were worked out by hand. Nothing here runs the engine."""

import numpy as np

from icthmc_dsl.analysis import analyse
from icthmc_dsl.data import gather
from icthmc_dsl.model.timeline.problem import pose
from icthmc_dsl.plan import make_plan
from icthmc_dsl.plan.tape import EVIDENCE, LOWER, NONE, UPPER

CHAIN = "states a, b\nrate a -> b in [1, 2]\nrate b -> a = 3\ninitial a = 1\n"
ROWS = {"time": [1, 3, 6], "state": ["a", "{a, b}", "b"]}


def planned(model, data=ROWS):
    specification = analyse(model) if isinstance(model, str) else model
    cohort = gather(specification, data).cohort
    plan = make_plan(*pose(specification.chain, cohort, [specification.queries[0].cases(cohort)]), 1e-6)
    return plan, plan.tape.jobs[-1]


def stages(plan, job, first, end=None):
    return plan.tape.stages[job[first] : job[end or f"{first}_end"]]


def rates(plan, number):
    """The targets and least rates of one rate set."""
    sets = plan.tape.rate_sets
    own = sets.rate_sets[number]
    edges = slice(*sets.start[[own["first_row"], own["first_row"] + own["rows"]]])
    return sets.target[edges].tolist(), sets.lower[edges].tolist()


def test_each_reading_is_a_stage_with_the_gap_before_it():
    plan, job = planned(CHAIN + "query q = log_evidence(data until 4)")
    shared = stages(plan, job, "first", "end")
    assert job["kind"] == EVIDENCE
    assert shared["duration"].tolist() == [1, 2] and shared["likelihood"].tolist() == [0, 1]
    assert plan.tape.likelihoods["factor"].tolist() == [[1, 0], [1, 1], [0, 1]]


def test_a_small_chain_is_laid_out_once_for_any_table():
    text = CHAIN + "query q = P(b at 7)"
    specification = analyse(text)
    first, _ = planned(specification)
    again, _ = planned(specification, None)
    other, _ = planned(text.replace("= 3", "= 4"))
    assert again.tape.rate_sets is first.tape.rate_sets
    assert rates(again, 1) == ([1, 0], [1, 3])
    assert rates(other, 1) == ([1, 0], [1, 4])


def test_a_time_between_readings_splits_their_gap():
    plan, job = planned(CHAIN + "query q = P(b at 4)")
    assert (job["past"], job["future"], job["end"]) == (2, 3, 3)
    assert stages(plan, job, "earlier")[["duration", "likelihood"]].tolist() == [(1, NONE)]
    assert stages(plan, job, "later")[["duration", "likelihood"]].tolist() == [(2, 2)]


def test_a_forecast_crosses_each_planned_change():
    text = "states a, b\ncovariate x planned\nrate a -> b = x\nquery q = P(b at 7 | data until 1)"
    plan, job = planned(text, {"time": [1, 2, 4, 5, 9], "state": ["a", *[None] * 4], "x": [1, 1, 5, 2, 8]})
    ahead = stages(plan, job, "ahead")
    assert ahead["duration"].tolist() == [3, 1, 2]
    assert [rates(plan, each)[1] for each in ahead["rate_set"]] == [[1], [5], [2]]


def test_unrecorded_entries_go_to_a_sink_until_the_last_reading():
    plan, job = planned(CHAIN + "exact b\nquery q = P(b at 8)")
    shared, (ahead,) = stages(plan, job, "first", "end"), stages(plan, job, "ahead")
    assert shared["sink"].tolist() == [2, 2, 2] and ahead["sink"] == NONE
    assert rates(plan, shared["rate_set"][0])[0] == [2, 0]
    assert shared["entry"].tolist() == [NONE, NONE, ahead["rate_set"]]


def test_a_lone_window_after_the_readings_stops_the_chain():
    plan, job = planned(CHAIN + "query q = P(a until b during [1, 2])", None)
    _, inside = stages(plan, job, "ahead")
    assert rates(plan, inside["rate_set"]) == ([1, 0], [1, 0])


def test_a_window_in_a_compound_event_doubles_the_states():
    plan, job = planned(CHAIN + "query q = P(ever b during [1, 2] and a at 2)", None)
    before, inside = stages(plan, job, "ahead")
    assert rates(plan, before["rate_set"])[0] == [1, 0]
    assert len(rates(plan, inside["rate_set"])[0]) == 4


def test_a_discounted_total_ends_the_chain_at_the_rate_of_discount():
    plan, job = planned(CHAIN + "query q = E(time in b during [0, 5] discount 0.5)", None)
    (ledger,) = stages(plan, job, "ahead")
    assert rates(plan, ledger["rate_set"]) == ([1, 2, 3, 0, 2, 3], [1, 0, 0.5, 3, 0.5, 0])


def test_an_infinite_bound_needs_no_search():
    plan, job = planned("states a, b\nrate a -> b in [0, 2]\ninitial a = 1\nquery q = E(time until b)", None)
    assert job["skipped"] & UPPER and not job["skipped"] & LOWER
    assert plan.readouts[0].scales["upper"][0] == np.inf
