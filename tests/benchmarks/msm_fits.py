"""The models that msm_fits.R fits, in our language, and whether the two programs agree on them.

As a script it compares those that are named, or else all that fitting.py does not time.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import icthmc_dsl as icm

TWO_WAY = {"12": 0.25, "14": 0.25, "21": 0.166, "23": 0.166, "24": 0.166, "32": 0.25, "34": 0.25}
ONE_WAY = {"12": 0.148, "14": 0.0171, "23": 0.202, "24": 0.081, "34": 0.126}
JOINTS = {"12": 0.1, "23": 0.1, "34": 0.1}
LUNGS = {"12": 0.0025, "13": 0.00012, "23": 0.0025}
GRADES = {"12": 0.01, "15": 0.002, "23": 0.07, "25": 0.01, "34": 0.07, "35": 0.02, "45": 0.03}
MISGRADED = """output y {
  s1: Categorical(1: fit(0.9), 2: fit(0.1))
  s2: Categorical(1: fit(0.1), 2: fit(0.8), 3: fit(0.1))
  s3: Categorical(2: fit(0.1), 3: fit(0.9))
  s4: Constant(4)
}
exact s4
start first
"""
# Ours for msm's, where they differ. A `param` stands for the first of the numbers that share it.
NAMES = {"shape1": "a", "shape2": "b", "prob": "p"}
SHARED = {"back": "s2 -> s1", "dies": "s1 -> s4", "spread": "y[s1].sd"}


def chain(starts, rate="fit({start})", **others):
    size = max(int(edge[1]) for edge in starts)
    lines = ["states " + ", ".join(f"s{k + 1}" for k in range(size))]
    for edge, start in starts.items():
        formula = others.get(f"q{edge}", rate).format(start=start, edge=edge)
        lines.append(f"rate s{edge[0]} -> s{edge[1]} = {formula}")
    effects = sorted(set(re.findall(r"b\d_\d\d", "".join(lines))))
    return "\n".join([*lines, *(f"param {name} = fit(0)" for name in effects), ""])


def panel(starts, *lines, codes="", **rates):
    size = max(int(edge[1]) for edge in starts)
    states = ", ".join(f"{k + 1}: s{k + 1}" for k in range(size))
    head = f"initial observed\ncolumns state: y\nrecode state {{ {states}{codes} }}\n"
    return chain(starts, **rates) + head + "\n".join(lines)


def graded(*lines, **rates):
    return chain(ONE_WAY, **rates) + MISGRADED + "\n".join(lines)


def marked(well, ill, *lines):
    output = f"output y {{\n  s1: {well}\n  s2: {ill}\n  s3: Constant(ended)\n}}\nrecode y {{ 999: ended }}\n"
    return chain(LUNGS) + "initial s1 = 1\nstart first\nexact s3\n" + output + "\n".join(lines)


ACUTE = ("covariate acute", "param acute1 = fit(0)")
BY_ACUTE = (*ACUTE, "param acute2 = fit(0)")
JOINT_EFFECTS = "fit({start}) * exp(b1_12 * hieffusn + b2_12 * ollwsdrt)"
TIMED = {
    "cav_panel": panel(TWO_WAY, "exact s4"),
    "cav_misclassified": graded("initial s1 = 1"),
    "cav_by_sex": graded("initial s1 = 1", "covariate sex", rate="fit({start}) * exp(b1_{edge} * sex)"),
    "cav_two_periods": panel(TWO_WAY, "exact s4", rate="fit({start}) * exp(b1_{edge} * if(time < 5, 0, 1))"),
    "psor": panel(
        JOINTS,
        "covariate hieffusn, ollwsdrt",
        rate=JOINT_EFFECTS,
        q34=JOINT_EFFECTS.replace("b2_12", "b2_34"),
    ),
    "bos": panel(GRADES, "exact s1, s2, s3, s4, s5"),
    "fev": marked(
        "Normal(fit(100) + acute1 * acute, fit(16))", "Normal(fit(54) + acute1 * acute, fit(18))", *ACUTE
    ),
}
OTHERS = {
    "deaths_at_visits": panel(TWO_WAY),
    "censored_states": panel(TWO_WAY, "exact s4", codes=", 99: {s1, s2}"),
    "censored_grades": graded("initial s1 = 1", "recode y { 99: {1, 2} }"),
    "true_states": graded("initial s1 = 1"),
    "initial_probabilities": graded(
        "initial s1 = fit(0.8)", "initial s2 = fit(0.1)", "initial s3 = fit(0.1)"
    ),
    "equal_rates": panel(
        TWO_WAY,
        "exact s4",
        "param back = fit(0.166)",
        "param dies = fit(0.25)",
        q21="back",
        q32="back",
        q14="dies",
        q24="dies",
    ),
    "fixed_rate": panel(JOINTS, q23="0.1"),
    "shared_sd": marked(
        "Normal(fit(100) + acute1 * acute, spread)",
        "Normal(fit(54) + acute2 * acute, spread)",
        *BY_ACUTE,
        "param spread = fit(16)",
    ),
    "lognormal": marked("LogNormal(fit(4.6), fit(0.2))", "LogNormal(fit(4), fit(0.3))"),
    "gamma": marked("Gamma(fit(30), fit(0.3))", "Gamma(fit(10), fit(0.2))"),
    "weibull": marked("Weibull(fit(6), fit(100))", "Weibull(fit(3), fit(60))"),
    "poisson": marked(
        "Poisson(fit(20) * exp(acute1 * acute))", "Poisson(fit(10) * exp(acute2 * acute))", *BY_ACUTE
    ),
    "binomial": marked("Binomial(25, fit(0.4))", "Binomial(25, fit(0.2))"),
    "beta": marked("Beta(fit(20), fit(30))", "Beta(fit(8), fit(30))"),
}
MODELS = TIMED | OTHERS


def fit_with_msm(folder, names, calls=1):
    if not shutil.which("Rscript"):
        raise SystemExit("this needs R, with msm")
    subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder, str(calls), *names], check=True)


def table_and_fit(folder, name):
    """With only the columns that the model reads. An `obstrue` row gives the state, and no grade."""
    text, table = MODELS[name], pd.read_csv(Path(folder, f"{name}.csv"))
    if MISGRADED in text and (is_true := table.firstobs.astype(bool)).any():
        table = table.assign(state=("s" + table.y.astype(str)).where(is_true), y=table.y.mask(is_true))
    theirs = pd.read_csv(Path(folder, f"{name}.fit.csv"), index_col="name")
    names = NAMES | ({"rate": "mean"} if "Poisson" in text else {})
    theirs = theirs.rename(lambda each: re.sub(r"(?<=\.)\w+", lambda m: names.get(m[0], m[0]), each))
    return table[[c for c in table if c in ("subject", "time", "y", "state") or c in text]], theirs


def differences(fit, theirs):
    """Our log-likelihood less msm's; then the worst of estimates and of limits, in msm's standard errors."""
    ours = fit.to_frame().set_index("name").rename(SHARED)[["estimate", "lower", "upper"]]
    other = theirs.loc[ours.index]
    is_positive = ours.index.str.contains("->")
    ours, other = (np.where(is_positive[:, None], np.log(abs(each)), each) for each in (ours, other))
    # msm simulates the limits of initial probabilities, so ours give the scale there.
    errors = np.where(np.isnan(other[:, 1]), ours[:, 2] - ours[:, 1], other[:, 2] - other[:, 1]) / 3.92
    # An effect without a finite estimate is wherever each program stopped: women's deaths from s2, in cav.
    apart = (abs(ours - other) / errors[:, None])[errors < 10]
    return fit.log_likelihood - theirs.estimate["log_likelihood"], apart[:, 0].max(), np.nanmax(apart[:, 1:])


def agreement(name, fit, theirs):
    """Stops unless they agree as far as msm's optimiser has converged."""
    gain, estimates, limits = differences(fit, theirs)
    text = f"log-likelihood {gain:+.0e}, "
    text += f"estimates {estimates:.3f} and limits {limits:.3f} standard errors apart"
    if not (-1e-5 < gain < 0.01 and estimates < 0.1 and limits < 0.2):
        raise SystemExit(f"{name} disagrees with msm: {text}\n{fit.to_frame()}\n{theirs}")
    return text


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fit_with_msm(folder, names := sys.argv[1:] or OTHERS)
        for name in names:
            table, theirs = table_and_fit(folder, name)
            print(f"{name}: {agreement(name, icm.compile(MODELS[name]).fit(table), theirs)}", flush=True)
