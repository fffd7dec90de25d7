"""`explain` and plots for `with`, formulas and means, against closed forms."""

from math import exp

import numpy as np
import pytest
from pytest import approx

import icthmc_dsl as icm

MODEL = """
states a, b
const k = 0
param base in [0.1, 0.2]
param hr in [0.5, 0.8]
rate a -> b = base * hr^k
initial a = 1
"""
GROUPS = """
states a, b
covariate sex in {f, m}
param base = 0.1 in [0.05, 0.2]
rate a -> b = base * if(sex = m, 2, 1)
initial a = 1
"""
TABLE = {"subject": [1, 2, 3], "time": [1, 2, 3], "state": list("aaa"), "sex": list("fmm")}


def risk(rate, time=5):
    return 1 - exp(-rate * time)


def close(*values):
    return approx(values, abs=1e-5)


def pins(found):
    return {each.name: each.bounds for each in found.pinned}


def rate_of(process):
    (piece,) = process.steps
    return piece.rates.item()


def test_a_query_with_a_replacement():
    found = icm.compile(MODEL + "query q = P(b at 5 | with k = 1)").explain("q")
    assert found.bounds == close(risk(0.05), risk(0.16))
    assert pins(found)["param hr"] == close(risk(0.065), risk(0.13))
    assert rate_of(found.processes["upper"]) == approx(0.16)


def test_a_ratio_takes_its_divisor_the_other_way():
    found = icm.compile(MODEL + "query q = E(time until b | with k = 1) / E(time until b)").explain("q")
    assert found.bounds == close(0.1 / 0.16, 0.2 / 0.05)
    assert found.proved == close(1 / 0.8, 1 / 0.5)
    assert pins(found)["param base"] == close(1 / 0.8, 1 / 0.5)
    assert found.parameters["lower"]["hr"] == approx(0.8, abs=1e-4)


def test_each_part_of_a_difference_has_its_processes():
    found = icm.compile(MODEL + "query q = P(b at 5 | with k = 1) - P(b at 5)").explain("q")
    assert [rate_of(part.processes["lower"]) for part in found.parts] == close(0.05, 0.2)
    assert [rate_of(part.processes["upper"]) for part in found.parts] == close(0.16, 0.1)
    assert "The process behind the lower bound, in part 1 (with k = 1)" in str(found)
    assert len(found.plot().axes) == 6


def test_a_groups_mean():
    model = icm.compile(GROUPS + "query q = mean(P(b at 5)) by sex")
    found = model.explain("q", TABLE, at={"sex": "m"})
    low, middle, high = ((risk(rate, 3) + risk(rate, 2)) / 2 for rate in (0.1, 0.2, 0.4))
    assert found.title == "q, sex = m"
    assert found.bounds == close(low, high)
    assert found.estimate == approx(middle, abs=1e-5)
    assert pins(found)["param base"] == close(middle, middle)
    with pytest.raises(ValueError, match="sums up the subjects"):
        model.explain("q", TABLE, subject="2")


def test_an_action_is_pinned_in_every_arm():
    text = """
    states a, b
    const cure = 0.5
    rate a -> b = 0.1
    initial a = 1
    action fix { b: Categorical(a: [cure, cure + 0.1], b: [0.9 - cure, 1 - cure]) }
    query q = P(b at 5 | do fix at 5, with cure = 0.8) - P(b at 5 | do fix at 5)
    """
    assert pins(icm.compile(text).explain("q"))["action fix"] == close(-0.3 * risk(0.1), -0.3 * risk(0.1))


def legends(figure):
    return [[text.get_text() for text in axes.get_legend().get_texts()] for axes in figure.axes]


def test_the_arms_of_a_loop_share_a_panel():
    query = "query q = P(s at t | with k = arm) for arm in {0, 1}, s in states, t in 0..4"
    figure = icm.compile(MODEL + query).run().plot()
    assert legends(figure) == [["arm = 0", "arm = 1"]] * 2
    untreated, _, treated, _ = figure.axes[1].lines
    assert treated.get_ydata() == approx([risk(0.05, time) for time in range(5)], abs=1e-5)
    for trait in ("color", "linestyle"):
        assert getattr(treated, f"get_{trait}")() != getattr(untreated, f"get_{trait}")()


def test_groups_share_a_panel():
    figure = icm.compile(GROUPS + "query q = mean(P(b at t)) by sex for t in 3..6").run(TABLE).plot()
    assert legends(figure) == [["f", "m"]]


def test_only_queries_that_differ_in_with_or_do_share_a_panel():
    queries = """
    action fix { b: a }
    query usual = P(b at t) for t in 0..4
    query other = P(a at t | with k = 1) for t in 0..4
    query both = P(b at t | with k = 1, do fix at 2) for t in 0..4
    query one = E(time until b)
    query two = E(time until b | with k = 1)
    """
    shared, _, waits = icm.compile(MODEL + queries).run().plot().axes
    names = [text.get_text() for text in shared.get_legend().get_texts()]
    assert names == ["usual", "both: with k = 1, do fix at 2"]
    assert "fix (both)" in [text.get_text() for text in shared.child_axes[0].get_yticklabels()]
    assert [text.get_text() for text in waits.texts[::2]] == ["one", "two"]


def test_a_cohorts_arms_show_its_mean_bounds():
    query = "query q = P(b at t | no data, with sex = s) for s in {f, m}, t in 0..3"
    table = {"subject": np.arange(6), "time": np.ones(6), "sex": list("fffmmm")}
    (axes,) = icm.compile(GROUPS + query).run(table).plot().axes
    assert axes.lines[0].get_ydata() == approx([risk(0.05, time) for time in range(4)], abs=1e-5)


def test_a_loop_may_hide_a_constant_that_only_queries_use():
    results = icm.compile(MODEL + "const w = 5\nquery q = w * P(b at 5) for w in {1, 2}").run()
    assert results["q"].upper == close(risk(0.2), 2 * risk(0.2))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("query q = P(b at 5) for k in {0, 1}", "with k = k"),
        ("query q = 100 * k + P(b at 5) for k in {0, 1}", "with k = k"),
        ("query q = P(b at 5 | k = 1)", "with dose = 2"),
        ("query q = P(b at 5 | with k = 1 at 2)", "with switch"),
        ("query q = mean(P(b at t) for t in 1..2)", "follow the whole formula"),
        ("query q = mean(P(b at t)) for t in 1..2 by sex", "follow the whole formula"),
        ("query q = P(b at 5) -\nP(b at 4)", "in brackets"),
        ("query q = P(b at 5)\n- P(b at 4)", "in brackets"),
        ("const u in [1, 2]", "param hr"),
        ("output y { a: Constant(0), b: Constant(hr) }", "Normal(hr"),
    ],
)
def test_a_hurried_comparison_gets_its_remedy(line, words):
    with pytest.raises(icm.ModelError) as caught:
        icm.compile(MODEL + line)
    assert words in caught.value.diagnostics[0].hint
