"""`icm fit`, and runs of a fit, against the closed forms of exponential survival and normal readings."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

import icthmc_dsl as icm
from icthmc_dsl.cli import main
from icthmc_dsl.data import batches

MODEL = """
states alive, dead
covariate treated
param effect = fit(0)
rate alive -> dead = fit(0.3) * exp(effect * treated)
initial alive = 1
exact dead
"""
RISK = "P(dead at 5 | no data, with treated = {})".format
QUERIES = f"query risk = {RISK(1)}\nquery gain = mean({RISK(0)} - {RISK(1)})\n"
Z = norm.ppf(0.975)
TREATED = np.arange(60) % 2
TIMES = np.random.default_rng(3).exponential(np.where(TREATED, 8, 4)).round(3).clip(max=9)
DIED = TIMES < 9
TABLE = {
    "subject": [f"patient{k}" for k in range(60)],
    "time": TIMES,
    "treated": TREATED,
    "state": np.where(DIED, "dead", "alive"),
}
DEATHS = np.bincount(TREATED, DIED)  # the arms' log rates are independent, with variances 1 / DEATHS
RATES = DEATHS / np.bincount(TREATED, TIMES)
RISKS = 1 - np.exp(-5 * RATES)
RISK_ERRORS = 5 * RATES * (1 - RISKS) / np.sqrt(DEATHS)
SIDES = np.array([0, -1, 1])


@pytest.fixture(scope="module")
def fit():
    return icm.compile(MODEL + QUERIES).fit(TABLE)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.icm").write_text(f'{MODEL}{QUERIES}data "old.csv"')
    pd.DataFrame(TABLE).to_csv("old.csv", index=False)
    pd.DataFrame(TABLE)[:20].to_csv("new.csv", index=False)


def interval(result):
    return [result.columns[name][0] for name in ("estimate", "ci_lower", "ci_upper")]


def by_odds(chance, error, z=Z):
    return expit(logit(chance) + SIDES * z * error / (chance * (1 - chance)))


def test_the_frame_has_limits_and_hazard_ratios(fit):
    frame = fit.to_frame().set_index("name")
    ratio = RATES[1] / RATES[0] * np.exp(SIDES * Z * np.sqrt((1 / DEATHS).sum()))
    assert list(frame.loc["effect"]) == pytest.approx([*np.log(ratio), *ratio], abs=1e-4)
    assert list(frame.loc["alive -> dead"])[:3] == pytest.approx(
        RATES[0] * np.exp(SIDES * Z / np.sqrt(DEATHS[0])), rel=1e-4
    )
    assert np.isnan(frame.loc["alive -> dead", "hazard_ratio"])
    assert fit.aic == pytest.approx(4 - 2 * (DEATHS * (np.log(RATES) - 1)).sum())
    assert "<td>alive -&gt; dead</td>" in fit._repr_html_()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (RISK(1), by_odds(RISKS[1], RISK_ERRORS[1])),
        (f"{RISK(0)} - {RISK(1)}", RISKS[0] - RISKS[1] + SIDES * Z * np.hypot(*RISK_ERRORS)),
        ("mean(P(dead at 5 | no data))", by_odds(RISKS.mean(), np.hypot(*RISK_ERRORS) / 2)),
        (
            "total(P(dead at 5 | no data))",
            30 * RISKS.sum() * np.exp(SIDES * Z * np.hypot(*RISK_ERRORS) / RISKS.sum()),
        ),
        ("E(time until dead after 0 | no data)", np.exp(SIDES * Z / np.sqrt(DEATHS[0])) / RATES[0]),
        ("P(dead at infinity | no data)", [1, 1, 1]),
        ("P(dead at 0 | no data)", [0, 0, 0]),
        ("E(time until alive after last | from dead)", [np.inf] * 3),
    ],
)
def test_intervals_are_the_delta_methods(fit, query, expected):
    assert interval(fit.query(query)) == pytest.approx(expected, rel=2e-4, abs=1e-9)


def test_bounds_let_each_rate_drift_within_its_own_limits(fit):
    risk = fit.run()["risk"]
    ends = 1 - np.exp(-5 * RATES[1] * np.exp(SIDES[1:] * Z / np.sqrt(DEATHS[1])))
    assert [risk.lower[0], risk.upper[0]] == pytest.approx(ends, rel=1e-4)


def test_constant_rates_keep_the_uncertainty_of_an_effect():
    fit = icm.compile(f"{MODEL}assume constant rates").fit(TABLE)
    gain = fit.query(f"{RISK(0)} - {RISK(1)}", {"time": [0], "treated": [0], "state": ["alive"]})
    assert gain.lower < gain.ci_lower < gain.estimate < gain.ci_upper < gain.upper


def test_a_forecast_of_a_fitted_output_has_an_interval():
    readings = np.random.default_rng(4).normal(3, 2, 80)
    model = icm.compile("states a\ninitial a = 1\noutput y { a: Normal(fit(0), fit(1)) }")
    found = model.fit({"time": np.arange(80), "y": readings}).query("P(y > 4 at 100)")
    score = (4 - readings.mean()) / readings.std()
    error = norm.pdf(score) * np.sqrt((1 + score**2 / 2) / 80)
    assert interval(found) == pytest.approx(by_odds(norm.sf(score), error), rel=2e-4)
    assert found.lower < found.ci_lower < found.ci_upper < found.upper


def test_batches_give_the_same_intervals(fit, monkeypatch):
    monkeypatch.setattr(batches, "MOST_ROWS", 25)
    parts = [each.to_frame() for each in pickle.loads(pickle.dumps(fit)).stream(TABLE)]
    columns = ["estimate", "ci_lower", "ci_upper"]
    assert len(parts) > 2
    assert pd.concat(parts)[columns].to_numpy() == pytest.approx(fit.run().to_frame()[columns].to_numpy())


def test_batches_add_up_groups_and_ratios(monkeypatch):
    query = (
        "query q = mean(P(dead at t | no data)) / total(P(alive at 1 | no data)) by treated for t in {2, 5}"
    )
    fit = icm.compile(MODEL + query).fit(TABLE)
    monkeypatch.setattr(batches, "MOST_ROWS", 25)
    *_, last = fit.stream(TABLE)
    for name in ("estimate", "ci_lower", "ci_upper"):
        assert last["q"][name] == pytest.approx(fit.run()["q"][name])


def test_a_monitor_and_an_explanation_use_the_fit(fit):
    monitor = fit.monitor()
    monitor.observe(2, state="alive", treated=1)
    assert interval(monitor.query("P(dead at 7)")) == pytest.approx(by_odds(RISKS[1], RISK_ERRORS[1]), 2e-4)
    assert fit.explain("risk").estimate == pytest.approx(RISKS[1], 1e-4)


def test_the_command_saves_a_fit_that_predicts_for_another_table(files, capsys):
    assert main(["fit", "m.icm", "--level", "0.9", "--output", "fit.json", "--plot", "check.png"]) == 0
    assert "Limits are 90%" in capsys.readouterr().out
    assert "patient" not in Path("fit.json").read_text()
    assert Path("check.png").stat().st_size
    for more, level in (([], 0.9), (["--level", "0.5"], 0.5)):
        assert (
            main(["run", "m.icm", "--fit", "fit.json", "--data", "new.csv", "--format", "json", *more]) == 0
        )
        printed = capsys.readouterr()
        row = json.loads(printed.out)[0]
        expected = by_odds(RISKS[1], RISK_ERRORS[1], norm.ppf(0.5 + level / 2))
        assert [row["estimate"], row["ci_lower"], row["ci_upper"]] == pytest.approx(expected, 2e-4)
        assert "fitted-first" not in printed.err
    assert main(["simulate", "m.icm", "--fit", "fit.json", "--times", "0,1", "--covariate", "treated=0"]) == 0
    assert f"alive -> dead = {RATES[0]:.6f}"[:-3] in capsys.readouterr().err


def test_a_run_without_a_fit_says_what_it_fitted(files, capsys):
    assert main(["run", "m.icm", "--data", "new.csv"]) == 0
    printed = capsys.readouterr()
    assert "ci_lower" in printed.out
    assert "the 20 subjects of this table, and not to the table on the model's `data` line" in printed.err
    assert main(["simulate", "m.icm", "--times", "0,1", "--covariate", "treated=0"]) == 0
    assert "starting-values" in capsys.readouterr().err


def test_a_fit_in_doubt_is_saved_with_its_warning(files, capsys):
    Path("m.icm").write_text(MODEL.replace("dead\n", "dead, lost\n", 1) + "rate alive -> lost = fit(0.1)")
    assert main(["fit", "m.icm", "--data", "old.csv", "--output", "fit.json"]) == 3
    assert "alive -> lost" in capsys.readouterr().err
    assert icm.load("m.icm").load_fit("fit.json").has_warnings


@pytest.mark.parametrize("factor", ["", " * exp(effect * treated)"])
def test_a_rate_estimated_at_zero_may_drift_to_its_profile_limit(factor):
    text = MODEL.replace("dead\n", "dead, lost\n", 1) + f"rate alive -> lost = fit(0.1){factor}"
    fit = icm.compile(text).fit(TABLE, progress=False)
    limit = fit.to_frame().set_index("name").loc["alive -> lost", "upper"]
    found = fit.query("P(lost at 0.001 | no data)", {"time": [0], "treated": [0], "state": ["alive"]})
    assert (found.lower, found.estimate, found.ci_lower) == (0, 0, 0)
    assert [found.upper, found.ci_upper] == pytest.approx([0.001 * limit] * 2, rel=2e-3)


def test_a_probability_estimated_at_zero_may_drift_to_its_profile_limit():
    model = icm.compile("states a\ninitial a = 1\noutput y { a: Categorical(1: fit(0.5), 2: fit(0.5)) }")
    found = model.fit({"time": np.arange(50), "y": np.ones(50)}, progress=False).query("P(y = 2 at 60)")
    assert [found.lower, found.estimate] == [0, 0]
    assert [found.upper, found.ci_upper] == pytest.approx([1 - np.exp(-(Z**2) / 100)] * 2, rel=1e-2)


@pytest.mark.parametrize(
    "arguments",
    ["fit --level 95", "fit --output old.csv", "fit --output fit.csv", "fit --jobs 0", "run --level nan"],
)
def test_wrong_arguments(files, arguments):
    with pytest.raises(SystemExit, match="2"):
        main([*arguments.split(), "m.icm"])
