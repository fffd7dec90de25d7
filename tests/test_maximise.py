"""Fits against closed forms and the engine's evidence, and fits that must say what is wrong."""

import json

import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy.optimize import brentq

import icthmc_dsl as icm
from icthmc_dsl.data import gather
from icthmc_dsl.fitting import likelihood
from icthmc_dsl.fitting.maximise import maximise
from icthmc_dsl.fitting.workers import Threads
from icthmc_dsl.runner.cluster import Cluster

FALL = 1.959963984540054**2 / 2
DEATH = "states a, b\ninitial a = 1\nexact b\n"
TIMES = np.random.default_rng(0).exponential(2, 60)
HIDDEN = """states a, b
initial a = 0.5
initial b = 0.5
rate a -> b = {}
rate b -> a = {}
output y {{ a: Normal({}, {}), b: Normal({}, {}) }}
"""


def fitted(text, data, workers=1, **more):
    specification = icm.compile(text)._specification
    return maximise(specification, gather(specification, data), workers, **more)


def refusal(text, data):
    with pytest.raises(icm.ModelError) as caught:
        fitted(text, data)
    return caught.value.diagnostics[0]


def deaths(times=TIMES, state="b", **covariates):
    states = np.broadcast_to(state, len(times)).tolist()
    return {"subject": np.arange(len(times)), "time": times, "state": states, **covariates}


@pytest.mark.parametrize("start", ["1e-30", "1e-6", "1", "1e3", "1e12"])
def test_an_exponential_rate_from_any_start(start):
    fit = fitted(DEATH + f"rate a -> b = fit({start})", deaths())
    rate = 60 / TIMES.sum()
    assert fit.values == pytest.approx([rate], rel=1e-7)
    assert fit.covariance[0] == pytest.approx([rate**2 / 60], rel=1e-3)
    assert fit.log_likelihood == pytest.approx(60 * np.log(rate) - 60, abs=1e-9)
    assert not fit.diagnostics


@pytest.mark.parametrize(("origin", "codes"), [(0, []), (2000, ["fit-weak"])])
def test_a_log_factor_wherever_its_covariate_lies(origin, codes):
    group = np.arange(60) % 2
    text = DEATH + "covariate x\nparam slope = fit(0)\nrate a -> b = fit(1) * exp(slope * x)"
    fit = fitted(text, deaths(x=origin + 10 * group))
    assert fit.values[0] == pytest.approx(np.log(TIMES[::2].sum() / TIMES[1::2].sum()) / 10, abs=1e-6)
    assert fit.covariance[0, 0] == pytest.approx(2 / 30 / 100, rel=2e-3)
    assert [each.code for each in fit.diagnostics] == codes


def test_a_gompertz_hazard():
    fit = fitted(DEATH + "param g = fit(0)\nrate a -> b = fit(1) * exp(g * time)", deaths(np.sqrt(TIMES)))
    times = np.sqrt(TIMES)
    slope = brentq(
        lambda g: times.mean() + 1 / g - times @ np.exp(g * times) / np.expm1(g * times).sum(), 0.1, 5
    )
    base = 60 * slope / np.expm1(slope * times).sum()
    assert fit.values == pytest.approx([slope, base], rel=1e-4)
    assert fit.log_likelihood == pytest.approx(60 * np.log(base) + slope * times.sum() - 60, rel=1e-8)


def test_a_pole_that_cannot_be_followed_is_reported():
    text = DEATH + "param power = fit(0.1)\nrate a -> b = fit(1) * time^power"
    fit = fitted(text, deaths(np.array([1e-30, 1e-10, 1]), list("bba")))
    assert [each.code for each in fit.diagnostics] == ["fit-inexact"]
    assert np.isfinite(fit.log_likelihood)


@pytest.mark.parametrize("level", [0.8, 0.99])
def test_a_rate_at_zero_gets_the_profile_limit_and_spares_the_others(level):
    fit = fitted(
        "states a, b, c\ninitial a = 1\nexact b, c\nrate a -> b = fit(1)\nrate a -> c = fit(1)",
        deaths(),
        level=level,
    )
    fall = {0.8: 1.281552, 0.99: 2.575829}[level] ** 2 / 2
    lower, upper = fit.limits(level)
    assert (fit.values[1], lower[1]) == (0, 0)
    assert upper[1] == pytest.approx(fall / TIMES.sum(), rel=5e-3)
    assert fit.covariance[0, 0] == pytest.approx(60 / TIMES.sum() ** 2, rel=1e-3)
    assert [each.code for each in fit.diagnostics] == ["fit-at-edge"]


def test_an_edge_that_no_range_states_is_named_and_the_remedy_gives_its_limit():
    text = DEATH + "covariate x\nparam extra = fit(0.2)\nrate a -> b = base + extra * x\nparam base = fit(1)"
    exposed = np.arange(60) % 2
    data = deaths(state=np.where(exposed, "b", "a"), x=exposed)
    assert "`base` does best at" in refusal(text, data).message
    _, upper = fitted(text + " in [0, infinity]", data).limits(0.95)
    assert upper[1] == pytest.approx(FALL / TIMES[::2].sum(), rel=5e-3)


def test_a_limit_from_an_edge_reaches_the_bounds():
    model = icm.compile(DEATH + "rate a -> b = fit(1)  # icm: allow fit-at-edge")
    fit = model.fit(deaths(state="a"), progress=False)
    row = fit.query("P(b at 1 | from a)").to_frame().iloc[0]
    assert (row["lower"], row["upper"]) == pytest.approx((0, -np.expm1(-FALL / TIMES.sum())), abs=1e-4)
    assert not fit.diagnostics


def test_a_probability_at_zero():
    text = "states a\noutput y { a: Categorical(1: fit(0.3), 2: fit(0.3), 3: fit(0.4)) }"
    fit = fitted(text, {"subject": np.arange(40), "time": np.ones(40), "y": [1] * 30 + [2] * 10})
    assert fit.values == pytest.approx([0.75, 0.25, 0], abs=1e-7)
    assert fit.limits(0.95)[1][2] == pytest.approx(-np.expm1(-FALL / 40), rel=5e-3)
    assert fit.free == 2


GROUP = np.arange(60) % 2
SPARED = deaths(state=np.where(GROUP, "a", "b"), x=GROUP)
BY_GROUP = DEATH + "covariate x\nparam slope = fit(0){}\nrate a -> b = fit(1) * exp(slope * x)"
# With the baseline refitted, the profile of the slope falls by 30 log(1 + e^slope T1 / T0).
INNER = np.log(np.expm1(FALL / 30) * TIMES[::2].sum() / TIMES[1::2].sum())


def test_a_runaway_has_its_profile_limit_and_an_infinite_one(tmp_path):
    model = icm.compile(BY_GROUP.format(""))
    fit = model.fit(SPARED, progress=False)
    assert [each.code for each in fit.diagnostics] == ["fit-at-edge"]
    fit.save(path := tmp_path / "fit.json")
    assert json.loads(path.read_text(), parse_constant=pytest.fail)["parameters"][0]["lower"] == "-inf"
    for each in (fit, model.load_fit(path), model.load_fit(path, level=0.8)):
        row = each.to_frame().iloc[0]
        assert (row.lower, row.ratio_lower, row.upper) == pytest.approx((-np.inf, 0, INNER), abs=3e-3)
        with pytest.raises(icm.ModelError, match="fit-unbounded"):
            each.query("P(b at 1)", SPARED)
    assert model.load_fit(path, level=0.99).to_frame().upper[0] == np.inf


def test_a_runaway_whose_profile_levels_off_has_no_limits():
    """The common route can take all the deaths at little cost, and the slope then has nothing to scale."""
    text = BY_GROUP.format("") + "\nrate a -> b += fit(1)"
    died = np.tile(np.arange(20), 3) < np.repeat([10, 5, 7], 20)
    fit = fitted(text, deaths(np.ones(60), np.where(died, "b", "a"), x=np.repeat([0, 1, 2], 20)))
    assert fit.runaways == {0: (-np.inf, np.inf)}


def test_a_run_reaches_the_profile_limit_of_a_log_factor_at_its_edge():
    fit = icm.compile(BY_GROUP.format(" in [-12, 12]")).fit(SPARED, progress=False)
    assert fit.to_frame().upper[0] == pytest.approx(INNER, abs=3e-3)
    row = fit.query("P(b at 1)", {"time": [0], "state": ["a"], "x": [1]}).to_frame().iloc[0]
    rate = 30 / TIMES[::2].sum() * np.exp(INNER)
    assert row["ci_upper"] == pytest.approx(-np.expm1(-rate), rel=0.01)
    assert row["upper"] == pytest.approx(-np.expm1(-rate * np.exp(np.sqrt(2 * FALL / 30))), rel=0.01)


def test_a_certain_outcome_may_drift_to_its_limit():
    text = "states a, b\ninitial a = fit(0.5)\ninitial b = fit(0.5)\nrate a -> b = 1"
    fit = icm.compile(text).fit(deaths(np.zeros(40), "a"), progress=False)
    row = fit.query("P(a at 0)", {"time": [1], "state": [""]}).to_frame().iloc[0]
    assert [row["lower"], row["ci_lower"]] == pytest.approx([np.exp(-FALL / 40)] * 2, abs=5e-4)


def test_a_saved_limit_from_an_edge_holds_at_a_higher_level(tmp_path):
    model = icm.compile(DEATH + "rate a -> b = fit(1)")
    model.fit(deaths(state="a"), progress=False).save(path := tmp_path / "fit.json")
    upper = model.load_fit(path, level=0.99).to_frame().upper[0]
    assert upper == pytest.approx(2.575829**2 / 2 / TIMES.sum(), rel=5e-3)


@pytest.mark.parametrize(
    ("rate", "names"),
    [
        ("param p = fit(1)\nparam q = fit(2)\nrate a -> b = p * q", "`p` and `q`"),
        ("param p = fit(1) in [0, 9]\nparam q = fit(2) in [0, 9]\nrate a -> b = p + q", "`p` and `q`"),
        ("param p = fit(0)\ncovariate x\nrate a -> b = fit(1) * exp(p * x)", "identify `p`"),
    ],
)
def test_what_the_data_cannot_identify_is_named(rate, names):
    found = refusal(DEATH + rate, deaths(**{"x": np.zeros(60)} if "x" in rate.split() else {}))
    assert found.code == "fit-unidentified"
    assert names in found.message


def test_a_rate_without_an_upper_limit_is_refused():
    assert (
        refusal("states a, b\ninitial a = 1\nrate a -> b = fit(1)", deaths(TIMES + 1)).code
        == "fit-unidentified"
    )


def test_an_impossible_row_is_named(tmp_path):
    (table := tmp_path / "t.csv").write_text("subject,time,state\n1,1,a\n2,1,b\n2,2,a\n")
    found = refusal("states a, b\ninitial a = 1\nrate a -> b = fit(1)", table)
    assert (found.code, found.severity, found.line) == ("impossible", "error", 4)


@pytest.fixture(scope="module")
def series():
    random = np.random.default_rng(1)
    state = (random.random(600) < 0.1).cumsum() % 2
    return {"time": np.arange(600.0), "y": random.normal(100 + 30 * state, 5)}


@pytest.mark.parametrize("means", [(90, 140), (140, 90), (114, 115), (0, 1)])
def test_a_long_series_keeps_the_labels_of_its_start(series, means):
    fit = fitted(HIDDEN.format(*(f"fit({x})" for x in (1, 1, means[0], 1, means[1], 1))), series)
    expected = sorted([100, 130], reverse=means[0] > means[1])
    assert fit.values[[2, 4]] == pytest.approx(expected, abs=1)


RICH = """states a, b, c, d
covariate x
param slope = fit(0.3)
rate a -> b = fit(0.5) * exp(slope * x){}
rate b -> a = {}
rate b -> c = 0.2{}
rate a -> d = fit(0.1)
rate c -> d = fit(0.4)
exact d
recode state {{ early: {{a, b}}, late: {{b, c}} }}
param cure = fit(0.6) in [0, 1]
action treat {{ b: Categorical(a: cure, b: 1 - cure) }}
initial a = fit(0.7)
initial b = fit(0.3)
output y {{
  a: Normal(fit(1) + slope * x, fit(2)), b: Gamma(fit(2), fit(1)), c: Normal(3, 1), d: Normal(3, 1)
}}
"""
ROWS = {
    "subject": [1, 1, 1, 1, 2, 2, 2, 2],
    "time": [0, 1, 2.5, 3, 0.5, 1, 2, 4],
    "state": ["", "early", "", "d", "", "", "late", ""],
    "y": ["0.3", "2", ">1.5", "", "60", "", "<2", "1"],
    "action": ["", "treat", "", "", "", "treat", "", ""],
    "x": [0, 0, 1, 1, 2, 2, 2, 0.5],
}


@pytest.mark.parametrize(
    "parts",
    [
        ("", "fit(0.3)", ""),
        ("", "fit(400)", ""),
        (" * exp(slope * time)", "fit(0.3)", " * (2 + sin(time))"),
        (" * if(time < 1.5, 1, 2)", "fit(0.3) * time ^ cure", ""),
    ],
)
def test_the_likelihood_is_the_engines_evidence_and_the_gradient_its_slope(parts):
    text = RICH.format(*parts)
    specification = icm.compile(text)._specification
    start = np.array([each.start for each in specification.unfitted.numbers])
    posed = specification.unfitted.posed(gather(specification, ROWS), start)
    with Threads(1) as threads:
        whole = likelihood.Likelihood(posed, start, threads, threads.stop, lambda: None)
        whole.refine(start, 1e-9)
        point = whole.at(start)
        way = np.random.default_rng(0).normal(size=len(start)) * start
        way[[each.total >= 0 for each in specification.unfitted.numbers]] = 0.2, -0.2
        after, before = (whole.at(start + step * way).log_likelihood for step in (1e-6, -1e-6))
    assert point.gradient @ way == pytest.approx((after - before) / 2e-6, rel=1e-6)
    plain = text.replace("fit(", "(").replace(" in [0, 1]", "").replace("param ", "const ")
    rows = icm.compile(plain + "# icm: allow outlier\nquery e = log_evidence(data)").run(
        ROWS, tol=1e-9, progress=False
    )
    assert point.log_likelihood == pytest.approx(rows.to_frame()["lower"].sum(), rel=1e-8)


def test_threads_and_a_cluster_give_the_same_bits(monkeypatch):
    monkeypatch.setattr(likelihood, "SHARE_SIZE", 60)
    text = DEATH + "rate a -> b = fit(1)"
    alone = fitted(text, deaths())
    quiet = {"processes": False, "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(**quiet) as cluster, Client(cluster) as client:
        for workers in (3, Cluster(client, False)):
            shared = fitted(text, deaths(), workers)
            assert (shared.log_likelihood, shared.values, shared.covariance) == (
                alone.log_likelihood,
                alone.values,
                alone.covariance,
            )


def test_an_interrupt_ends_the_fit():
    class Impatient:
        def compiling(self):
            pass

        def advance(self, done, total):
            assert 0 < done < total
            if done == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitted(DEATH + "rate a -> b = fit(1)", deaths(), 2, progress=Impatient())
