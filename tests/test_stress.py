"""A slice of the long run in stress/, and checks of its solver and of its power to object."""

import re
from contextlib import nullcontext
from itertools import count, islice
from unittest.mock import patch

import numpy as np
import pytest
from oracle import transitions
from step_counts import assert_takes
from stress import checks, mixed
from stress.flow import follow, follow_quickly
from stress.models import Model
from stress.queries import random_query

import icthmc_dsl as icm

SEEDS = range(130)


@pytest.mark.parametrize("kind", ["ordinary", "large", "extreme"])
def test_random_models_keep_their_promises(kind):
    with (
        nullcontext() if kind == "ordinary" else assert_takes("corrected" if kind == "large" else "squaring")
    ):
        outcomes = {seed: checks.check(seed) for seed in SEEDS if Model(seed).kind == kind}
    assert {seed: each.faults for seed, each in outcomes.items() if each.faults} == {}
    assert sum(each.compared == "both sides" for each in outcomes.values()) > len(outcomes) / 5
    assert kind == "extreme" or not any("loose" in each.statuses for each in outcomes.values())


@pytest.mark.parametrize("seed", [796, 4944, 22679, 41291, 41610, 200812, 205212, 305728, 307782])
def test_infinite_horizons_with_imprecise_outputs_or_unreachable_states_are_not_loose(seed):
    outcome = checks.check(seed)
    assert not outcome.faults and "loose" not in outcome.statuses


@pytest.mark.parametrize(("flow", "number"), [(follow_quickly, np.float64), (follow, np.longdouble)])
@pytest.mark.parametrize("duration", [1e-6, 1.0, 1e5])
def test_the_solver_keeps_every_digit_of_a_stiff_chain(flow, number, duration):
    rates = 10 ** np.random.default_rng(1).uniform(-9, 6, (4, 4)) * (1 - np.eye(4))
    targets, u = np.tile(np.arange(4), (4, 1)), np.eye(4, dtype=number)[0]
    found = flow(targets, rates[:, None].astype(number), np.ones(4, int), u, duration, rates.sum(), 4e-15, 8)
    assert found == pytest.approx(transitions(rates, duration)[:, 0].astype(float), rel=2e-13, abs=0)


@pytest.mark.parametrize(("shift", "complaint"), [(1e-9, "UNSAFE lower"), (-1e-7, "further out")])
def test_a_bound_that_is_slightly_off_is_noticed(shift, complaint):
    model = next(each for each in map(Model, range(2, 99, 4)) if each.readings and not each.listed.any())
    query = next(each for each in iter(lambda: random_query(model), None) if each.kind == "mean")
    row = icm.compile(model.text() + query.text()).run(model.data(), tol=1e-10)["q"]
    answer = checks.Answer(row.lower + shift * np.ptp(query.values), row.upper, row.error, row.status)
    (fault,) = checks.compare(model, query, [answer], is_fine=False)[1]
    assert complaint in fault


def _mixed_faults(kind, models):
    seeds = islice((seed for seed in count() if mixed.kind_of(seed) == kind), models)
    return [fault for seed in seeds for fault in mixed.check(seed).faults]


@pytest.mark.parametrize("kind", [kind for kind in mixed.KINDS if kind not in ("constant rates", "leaps")])
def test_each_kind_of_the_mixed_run_holds(kind):
    assert _mixed_faults(kind, 6) == []


@pytest.mark.parametrize(
    "kind", ["averages", "likeliest states", "likeliest paths", "quantiles", "tipping points"]
)
def test_answers_for_another_model_are_noticed(kind):
    compile_text = icm.compile

    def altered(text):
        """Its rates are a fiftieth, in constraints too."""
        ends = r"(?<![\w.])(\d+(\.\d+)?e[-+]\d+|\d+\.\d+)"
        lines = (re.sub(ends, r"(\g<0> / 50)", each) if "rate" in each else each for each in text.split("\n"))
        return compile_text("\n".join(lines))

    with patch.object(icm, "compile", altered):
        assert _mixed_faults(kind, 8)
