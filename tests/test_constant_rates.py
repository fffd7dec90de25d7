"""`assume constant rates`, against scipy's matrix exponential and closed forms."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import gamma, norm

import icthmc_dsl as icm
from icthmc_dsl.cli import main
from icthmc_dsl.constant_rates import ranges

ASSUME = "assume constant rates\n"
TIMES, LEVELS = [0.5, 1.0, 1.8, 2.5, 3.1], [0.2, 1.4, 0.9, 2.2, 0.1]
DATA = {"time": TIMES, "level": LEVELS}
HIDDEN = """states a, b, c
output level {{ a: Normal(0, 0.8), b: Normal({mean}, 0.8), c: Normal(2, 0.8) }}
{rates}
query smoothed = P(b at 1)
query fit = log_evidence(data)
"""
TIED = "param w in [0.3, 0.9]\nrate a -> b = w\nrate b -> c = 2 * w\nrate c -> a in [0.5, 1.5]\n"
BUDGET = """rate a -> b in [0.1, 1]\nrate b -> c in [0.1, 1]\nrate c -> a = 1
constraint rate(a -> b) + rate(b -> c) <= 1.2\n"""


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(ranges, "PROOF_WORK", 1e9)


def cycle(ab, bc, ca):
    return np.array([[-ab, ab, 0], [0, -bc, bc], [ca, 0, -ca]])


def values(matrix, initial, mean=1.0):
    forward = np.array([initial, initial], dtype=float)
    for time, gap, level in zip(TIMES, np.diff([0, *TIMES]), LEVELS, strict=True):
        forward = forward @ expm(gap * matrix) * norm.pdf(level, [0, mean, 2], 0.8)
        forward[1] *= [0, 1, 0] if time == 1 else 1
    return {"smoothed": forward[1].sum() / forward[0].sum(), "fit": np.log(forward[0].sum())}


def tied(u):
    return cycle(0.3 + 0.6 * u[0], 0.6 + 1.2 * u[0], 0.5 + u[1])


def budget(u):
    first = 0.1 + 0.9 * u[0]
    return cycle(first, 0.1 + u[1] * (min(1, 1.2 - first) - 0.1), 1)


# Statements, the mean of b's output, and a map from the unit cube onto the members.
MODELS = {
    "tied": (TIED + "initial a = 1", "1", lambda u: (tied(u), [1, 0, 0])),
    "constraint": (BUDGET + "initial a = 1", "1", lambda u: (budget(u), [1, 0, 0])),
    "hull": (
        "rate a -> (b) in hull((0.2), (0.8))\nrate b -> c = 1\nrate c -> a = 1\ninitial a = 1",
        "1",
        lambda u: (cycle(0.2 + 0.6 * u[0], 1, 1), [1, 0, 0]),
    ),
    "initial set": (
        TIED + "initial a in [0.2, 0.7]\ninitial b in [0, 1]",
        "1",
        lambda u: (tied(u), [0.2 + u[2] / 2, 0.8 - u[2] / 2, 0]),
    ),
    "any initial": (TIED, "1", lambda u: (tied(u), [u[2], (1 - u[2]) * u[3], (1 - u[2]) * (1 - u[3])])),
    "tied initial": (
        TIED + "initial a = w\ninitial b = 1 - w",
        "1",
        lambda u: (tied(u), [0.3 + 0.6 * u[0], 0.7 - 0.6 * u[0], 0]),
    ),
    "output": (TIED + "initial a = 1", "[0.5, 1.7]", lambda u: (tied(u), [1, 0, 0], 0.5 + 1.2 * u[2])),
}


@pytest.mark.parametrize("name", MODELS)
def test_members_fall_inside_and_the_returned_ones_attain_the_ends(name):
    rates, mean, member_at = MODELS[name]
    text = HIDDEN.format(rates=rates, mean=mean)
    model, wide = icm.compile(ASSUME + text), icm.compile(text).run(DATA)
    assert not model.diagnostics
    points = np.random.default_rng(1).uniform(-0.3, 1.3, (80, 4)).clip(0, 1)
    drawn = [values(*member_at(point)) for point in points]
    for query, result in model.run(DATA).items():
        seen = [each[query] for each in drawn]
        assert (
            wide[query].lower <= result.lower <= min(seen) <= max(seen) <= result.upper <= wide[query].upper
        )
        assert result.attained_lower <= min(seen) + 1e-8 and max(seen) <= result.attained_upper + 1e-8
        assert result.lower + result.error >= result.attained_lower - 1e-12
        for end in ("lower", "upper"):
            member = result.attaining(end)
            own = member.outputs.get("level", {}).get("b", {"mean": 1})["mean"]
            again = values(member.matrix, member.initial, own)[query]
            assert again == pytest.approx(result[f"attained_{end}"], abs=1e-8)
            if "w" in member.parameters:
                assert member.matrix[1, 2] == pytest.approx(2 * member.parameters["w"])
            if name == "constraint":
                assert member.matrix[0, 1] + member.matrix[1, 2] <= 1.2 + 1e-12


@pytest.mark.parametrize("ends", ["0.1, 4", "0, 50", "1e-6, 1000"])
def test_an_extreme_inside_the_interval(ends):
    text = f"states a, b, c\nparam r in [{ends}]\nrate a -> b = r\nrate b -> c = r\ninitial a = 1"
    result = icm.compile(ASSUME + text).query("P(b at 1)")
    assert result.attained_upper == pytest.approx(np.exp(-1), abs=1e-8)
    assert np.exp(-1) <= result.upper < np.exp(-1) + 0.01
    assert result.attaining("upper").parameters["r"] == pytest.approx(1, abs=1e-3)


def test_a_constraint_with_hundreds_of_vertices():
    """The chance of passing all nine stages is greatest when they share the budget evenly."""
    text = """states s[0..9]\ninitial s[0] = 1\nrate s[i] -> s[i + 1] in [0.1, 2] for i in 0..8
    constraint sum(rate(s[i] -> s[i + 1]) for i in 0..8) <= 9"""
    result = icm.compile(ASSUME + text).query("P(s[9] at 9)")
    assert result.attained_upper == pytest.approx(gamma.cdf(9, 9), abs=1e-7)
    assert -np.trace(result.attaining("upper").matrix) <= 9 + 1e-10


DECAY = ASSUME + "states a, b\ninitial a = 1\n"


@pytest.mark.parametrize(
    ("query", "least", "most"),
    [
        ("P(ever b during [0, 1])", 0, 1 - np.exp(-2)),
        ("P(a at 1 and b at 2)", 0, 0.25),
        ("E(time in a during [0, 1])", (1 - np.exp(-2)) / 2, 1),
        ("E(time until b)", 0.5, np.inf),
        ("P(b at infinity)", 0, 1),
        ("P(b at 1 | from b)", 1, 1),
    ],
)
def test_each_kind_of_query(query, least, most):
    result = icm.compile(DECAY + "rate a -> b in [0, 2]").query(query)
    assert (result.attained_lower, result.attained_upper) == pytest.approx((least, most), abs=1e-7)
    assert result.lower <= least and most <= result.upper


def test_members_that_cannot_produce_the_rows():
    model = icm.compile(DECAY + "rate a -> b in [0, 2]\nexact b")
    data = {"subject": [1, 2, 2], "time": [1, 1, 2], "state": ["b", "b", "a"]}
    fit = model.query("log_evidence(data)", data)
    assert fit.attained_lower[0] == fit.lower[0] == -np.inf
    assert fit.attained_upper[0] == pytest.approx(-1, abs=1e-8)
    assert fit.status[1] == "impossible" and np.isnan(fit.attained_upper[1])
    with pytest.raises(ValueError, match="no chain"):
        fit.attaining("upper", 1)
    assert model.query("P(b at 2)", data).status.tolist() == ["partial", "impossible"]


@pytest.mark.parametrize(
    "rate", ["param r in [0.1, 3]\nrate a -> b = r * x", "rate a -> b in [0.1 * x, 3 * x]"]
)
def test_covariates(rate):
    data = {"subject": [1, 1, 2], "time": [0, 1, 0], "x": [1, 2, 3]}
    result = icm.compile(DECAY + "covariate x planned\n" + rate).query("P(a at 1.5)", data)
    assert result.attained_lower == pytest.approx(np.exp(-3 * np.array([2, 4.5])), abs=1e-9)
    assert result.attained_upper == pytest.approx(np.exp(-0.1 * np.array([2, 4.5])), abs=1e-9)
    member = result.attaining("lower")
    assert (member.matrix[0, 1], member.later_matrices[1][0, 1]) == pytest.approx((3, 6))


def test_a_parameter_is_one_number_under_all_covariates():
    text = DECAY + "covariate x\nparam r in [0, 1]\nrate a -> b = 1 + r * x"
    result = icm.compile(text).query("P(a at 2)", {"time": [0, 1], "x": [1, -1]})
    assert (result.lower, result.upper) == pytest.approx((np.exp(-2),) * 2, abs=0.01)


def test_a_new_reading_comes_from_the_same_member_as_the_old():
    text = (
        ASSUME
        + "states a\noutput y { a: Categorical(u: [0.2, 0.9], v: [0.1, 0.8]) }\n"
        + "observe y = u at 1\nobserve y = v at 2"
    )
    model = icm.compile(text)
    assert model.query("log_evidence(data)").attained_upper == pytest.approx(np.log(0.25), abs=1e-8)
    result = model.query("P(y = u at 3)")
    assert (result.attained_lower, result.attained_upper) == pytest.approx((0.2, 0.9))
    assert result.attaining("upper").outputs["y"]["a"] == pytest.approx({"u": 0.9, "v": 0.1})


def test_verdicts_and_likeliest_use_the_narrowed_bounds():
    text = "states a, b\nparam r in [1, 9]\nrate a -> b = r\nrate b -> a = 2 * r\ninitial a = 1"
    for line, verdict, states in (("", "undecided", "a|b"), (ASSUME, "yes", "a")):
        model = icm.compile(line + text)
        assert model.query("P(b at 3) < 0.34").answer == verdict
        assert model.query("likeliest(state at 3)").answer == states
    assert model.query("likeliest(state at 3)").status == "ok"


def test_matrices_with_thousands_of_uncertain_rates():
    steps = np.eye(1500, k=1) + np.eye(1500, k=-1)
    source = ASSUME + "initial s0 = 1\nquery q = P(s0 at 2)"
    results = icm.from_matrices(steps, 2 * steps, source=source).run()
    assert results["q"].error < 1e-5 and "together" in results.caveats[0]


def test_the_monitor_agrees_with_a_table():
    model = icm.compile(ASSUME + HIDDEN.format(rates=TIED, mean=1))
    monitor = model.monitor()
    for time, level in zip(TIMES, LEVELS, strict=True):
        monitor.observe(time, level=level)
    live, whole = monitor.query("smoothed"), model.query("smoothed", DATA, jobs=2)
    assert (live.lower, live.attained_upper) == (whole.lower, whole.attained_upper)


def test_loose_rows_are_no_shortfall(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(ranges, "FIRST_ROUNDS", 1)
    monkeypatch.setattr(ranges, "MOST_ROUNDS", 1)
    path = tmp_path / "m.icm"
    path.write_text(
        ASSUME + HIDDEN.format(rates=TIED, mean=1) + "initial a = 1\nobserve level = 1 at t for t in 1..9"
    )
    assert main(["run", str(path), "--plot", str(tmp_path / "m.svg")]) == 0
    printed = capsys.readouterr()
    assert "loose" in printed.out and "attained_upper" in printed.out and "found by a search" in printed.err
    assert "attained" in (tmp_path / "m.svg").read_text()


def test_absurd_confidence_limits_are_searched_but_not_split():
    text = "assume constant rates\nstates a, b\nrate a -> b in [7e-17, 1e164]\ninitial a = 1"
    result = icm.compile(text).query("P(b at 1)")
    assert result.lower <= 7e-17 and result.upper == 1
    assert result.attained_lower <= 1e-6 and result.attained_upper >= 1 - 1e-6
