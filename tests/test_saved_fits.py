"""The saved fit. tests/saved/format_1.json was written by the first release that had it: never renew it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_docs import ROOT, blocks

import icthmc_dsl as icm
from icthmc_dsl.analysis import analyse
from icthmc_dsl.model.outputs import FAMILIES

SAMPLE = ROOT / "tests/saved/format_1.json"
TEXT = (ROOT / "tests/saved/model.icm").read_text()
NEW = {"time": [1, 2], "treated": [1, 1], "grade": [1, 2]}


@pytest.fixture
def content():
    return json.loads(SAMPLE.read_text())


@pytest.fixture
def load(tmp_path):
    def loaded(content, text=TEXT):
        (tmp_path / "fit.json").write_text(content if isinstance(content, str) else json.dumps(content))
        return icm.compile(text).load_fit(tmp_path / "fit.json")

    return loaded


def test_the_first_format_opens_and_is_written_again(content, load):
    fit = load(content)
    assert not fit.diagnostics
    assert fit.estimates == pytest.approx({each["name"]: each["estimate"] for each in content["parameters"]})
    assert load(fit.to_json()).to_table() == fit.to_table()


def test_every_family_is_spelt_as_in_the_first_format():
    """A renamed class or a moved field would refuse users' saved fits. Never renew every_family.json."""
    path = ROOT / "tests/saved/every_family.icm"
    pinned = path.with_suffix(".json").read_text()
    assert analyse(path.read_text(), file=str(path)).unfitted.signature == json.loads(pinned)
    assert all(f'"{family}(' in pinned for family in FAMILIES)


def test_only_five_fields_are_needed_and_parameters_have_any_order(content, load):
    least = {key: content[key] for key in ("format", "log_likelihood", "aic")}
    keys = ("name", "estimate", "lower", "upper")
    least["parameters"] = [{key: each[key] for key in keys} for each in content["parameters"][::-1]]
    least["covariance"] = np.flip(content["covariance"]).tolist()
    rounded = re.sub(r"-?\d+\.\d+(e-\d+)?", lambda x: f"{float(x[0]):.6g}", json.dumps(least))
    full, short = (load(each).query("P(ill at 3)", NEW) for each in (content, rounded))
    for name in ("lower", "upper", "estimate", "ci_lower", "ci_upper"):
        assert short[name] == pytest.approx(full[name], abs=1e-5)


def test_layout_starts_and_queries_may_change(content, load):
    text = TEXT.replace("fit(0.3)", "fit( 5 )  # a guess") + "query q = P(ill at 1)\ncolumns time: years"
    assert load(content, text).estimates == load(content).estimates


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("= 0.02", "= 0.03", "0.03"),
        ("= 0.02", "= fit(0.02)", "no estimate of `well -> dead`"),
        ("fit(0.3)", "0.3", "estimates `ill -> dead`"),
        ("effect * treated", "effect * (treated - 1)", "treated"),
        ("exact dead", "", "exact"),
        ("1: 0.2, 2: 0.8", "1: 0.3, 2: 0.7", "grade"),
    ],
)
def test_another_model_is_refused(content, load, old, new, named):
    with pytest.raises(icm.ModelError, match=f"fit-mismatch.*{named}"):
        load(content, TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["format"], 2, "has format 2"),
        (["format"], True, "`format` .* not true"),
        (["level"], 95, "between 0 and 1"),
        (["aic"], -1, "`aic`"),
        (["log_likelihood"], "12", "a finite number"),
        (["parameters"], {}, "must be a list"),
        (["parameters", 0], [], "an object with `name`"),
        (["parameters", 1, "estimate"], float("nan"), r"parameters\[1\].estimate.* not nan"),
        (["parameters", 1, "estimate"], 10**400, "a finite number"),
        (["parameters", 2, "estimate"], -0.5, "which the model keeps to"),
        (["parameters", 4, "estimate"], 0.5, "add up to"),
        (["covariance", 2], [1], "a list of 5"),
        (["covariance", 0, 1], 1e-3, "not symmetric"),
        (["covariance", 0, 0], -1, "negative variance"),
        (["covariance", 0, 0], 1e-9, "not positive"),
        (["covariance", 4, 4], 1, "lets the sum"),
        (["diagnostics"], [{"code": 1}], "must be text"),
        (["model"], None, "an object"),
    ],
)
def test_damage_is_named(content, load, path, value, message):
    part = content
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with pytest.raises(icm.ModelError, match=message):
        load(content)


def test_correlations_that_cannot_hold_together_are_refused(content, load):
    content["covariance"] = np.pad(1.9 * np.eye(3) - 0.9, (0, 2)).tolist()
    with pytest.raises(icm.ModelError, match="a combination"):
        load(content)


@pytest.mark.parametrize("text", ["", '{"format": 1,', "[]", "{}", '{"format": 1, "format": 1}', "[" * 10**5])
def test_other_files_are_refused(load, text):
    with pytest.raises(icm.ModelError, match="damaged-fit"):
        load(text)


def test_edited_limits_are_not_dropped_in_silence(content, load):
    content["parameters"][0]["upper"] += 1
    assert [each.code for each in load(content).diagnostics] == ["fit-limits-unused"]


R_FIT = """
library(msm)
visits <- read.csv("visits.csv")
Q <- rbind(well = c(0, 0.2, 0.02), ill = c(0, 0, 0.3), dead = 0)
E <- rbind(c(0, 0.1, 0), c(0.2, 0, 0), 0)
colnames(Q) <- rownames(Q)
fit <- msm(grade ~ time, subject, data = visits, qmatrix = Q, ematrix = E, deathexact = 3,
           covariates = list("1-2" = ~treated), %s)
export_fit(fit)
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
@pytest.mark.parametrize("fits_start", [False, True])
def test_the_export_from_msm_agrees_with_our_own_fit(tmp_path, monkeypatch, fits_start):
    if subprocess.run(["Rscript", "-e", "library(msm)"], capture_output=True, check=False).returncode:
        pytest.skip("needs msm")
    import pandas as pd

    monkeypatch.chdir(tmp_path)
    text = TEXT.replace("fit(0)", "fit(-0.2)").replace("= 0.02", "= 0.06")
    truth = icm.compile(text.replace("well = 1", "well = 0.7\ninitial ill = 0.3") if fits_start else text)
    visits = truth.simulate(300, "0..6", seed=2, covariates={"treated": [2, 3, 6]})
    pd.DataFrame(visits).to_csv("visits.csv", index=False)
    options = "control = list(reltol = 1e-12, fnscale = 1000)"
    if fits_start:  # msm's default method stops short of this maximum
        options = 'initprobs = c(0.5, 0.5, 0), est.initprobs = TRUE, opt.method = "nlm"'
    Path("fit.R").write_text(blocks(ROOT / "docs/msm.md", "r")[0][1] + R_FIT % options)
    subprocess.run(["Rscript", "fit.R"], check=True, capture_output=True)
    model = icm.compile(Path("fit.icm").read_text() + "initial well = 1\n" * (not fits_start) + "exact dead")
    theirs, ours = model.load_fit("fit.json"), model.fit("visits.csv")
    assert not theirs.diagnostics
    assert theirs.aic == pytest.approx(ours.aic, abs=1e-3)
    ends = [each.to_frame()[["estimate", "lower", "upper"]].to_numpy() for each in (theirs, ours)]
    assert (np.abs(ends[0] - ends[1]) < 0.01 * np.ptp(ends[1], axis=1, keepdims=True)).all()
    deviations = np.sqrt(ours.covariance.diagonal())
    assert np.abs((theirs.covariance - ours.covariance) / np.outer(deviations, deviations)).max() < 0.02
