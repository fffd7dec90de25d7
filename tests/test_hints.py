"""Models and queries that are stopped, and whether the hint leads to the answer that was meant."""

import math
import re

import pytest
from test_families import mistake

import icthmc_dsl as icm
from icthmc_dsl.diagnostics.catalogue.syntax import Unsupported

CHAIN = "states a, b, c\nrate a -> b = 1\nfunction f { a: 1, else: 0 }\n"


def bounds(text, query, data=None):
    row = icm.compile(f"{text}\nquery q = {query}").run(data).to_frame().iloc[0]
    return pytest.approx((row["lower"], row["upper"]), abs=2e-6)


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ('P=? [ F<=10 "b" ]', "PRISM"),
        ("S=? [ a ]", "PRISM"),
        ("P(F<=10 b)", "PRISM"),
        ("quantile(time until b, 0.1, 0.5)", "QUANTILE"),
        ("quantile(time until b)", "QUANTILE"),
        ("quantile(0.5, time until b)", "QUANTILE"),
        ("quantile(time until b | no data, 0.5)", "QUANTILE"),
        ("quantile(time until b, 0.5 after 3)", "QUANTILE"),
        ("median(time until b)", "QUANTILE"),
        ("Var(time until b)", "VARIANCE"),
        ("sum(P(a at 1))", "OVER_SUBJECTS"),
        ("mean(time until b)", "MEAN"),
        ("likeliest(path)", "PATH"),
        ("log(P(a at 1))", "ARITHMETIC"),
        ("P(a at 1) > P(b at 1)", "ARITHMETIC"),
        ("P(a at 1) > P(a at 2)", "ARITHMETIC"),
        ("P(a at 1) with k = 2", "MISPLACED_WITH"),
        ("P(a at 1 | data until 0 and do repair at 0)", "MISPLACED_DO"),
        ("P(a at 9 | do repair at t for t in 1..8)", "REPEATED_DO"),
        ("P(a at 9 | do repair every 2)", "REPEATED_DO"),
        ("quantile(time until b, 90%)", "PERCENTILE"),
        ("P(a at 3 | b at 1)", "CONDITION"),
        ("P(b within 5)", "DEADLINE"),
        ("P(b before 5)", "DEADLINE"),
        ("P(b before last + 1)", "DEADLINE"),
        ("P(a before b)", "UNTIL"),
        ("P(time until b < 5)", "DEADLINE"),
        ("P(a until b)", "UNTIL"),
        ("E(jumps(a -> b))", "JUMPS"),
        ("E(a -> b during [0, 1])", "JUMPS"),
        ("P(a until 5)", "DEADLINE"),
        ("average(P(a at 1))", "OVER_SUBJECTS"),
        ("E(f until b discount 1)", "TOTAL_UNTIL"),
    ],
)
def test_an_unsupported_query_is_told_what_it_asks(query, kind):
    hint = Unsupported[kind].value[1]
    assert mistake(f"{CHAIN}query q = {query}").hint == hint
    with pytest.raises(icm.ModelError) as caught:
        icm.compile(CHAIN).query(query)
    assert caught.value.diagnostics[0].hint == hint


@pytest.mark.parametrize("query", ["P(F at)", "P(a at 1 | data untl 3)", "E(time untl b)", "Prob(a at 1)"])
def test_a_slip_is_not_called_unsupported(query):
    assert mistake(f"{CHAIN}query q = {query}").code == "unexpected-text"


@pytest.mark.parametrize(
    "line",
    ["rate b -> c = 0.1 * t", "param p = time", "const k = exp(time)", "output y { else: Normal(Time, 1) }"],
)
def test_the_time_is_never_offered_as_a_constant(line):
    hint = mistake(CHAIN + line).hint
    assert ("covariate clock grows" if "output" in line else "the clock is `time`") in hint
    assert "`const " not in hint


def test_the_hint_for_an_age_makes_it_grow():
    text = "states a, b\ninitial a = 1\nrate a -> b = 0.1 * age\n"
    text += re.findall("`(.*?)`", mistake(text).hint)[0]
    assert bounds(text, "P(a at 3)", {"time": [0, 1, 2], "age": [1, 2, 3]}) == (math.exp(-0.75),) * 2


@pytest.mark.parametrize(
    "lines",
    [
        "initial a in [0.5, 1]",
        "initial a = 0.9 +- 0.1",
        "initial s in [0.1, 0.5] for s in {a, b}",
        "initial a in [0.5, 1]\ninitial b = 0.2",
        "initial a in [0.5, 1]\ninitial s = 0 for s in {b, c}",
        "param p in [0.5, 1]\ninitial a = p",
        "initial (a, b) in hull((0.5, 0.2), (0.5, 0.5))",
    ],
)
def test_an_initial_interval_needs_a_state_for_the_rest(lines):
    assert mistake(CHAIN + lines).code == "initial-without-rest"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("initial a in [0.2, 0.9]\ninitial b in [0.3, 0.5]", (0.5, 0.7)),
        ("initial a = 1\ninitial b in [0, 0.1]", (1, 1)),
        ("initial a in [0.5, 1]\ninitial b = 0.2\ninitial c = 0.1", (0.7, 0.7)),
        ("initial a = 0.5\nconstraint initial(b) >= 0.1", (0.5, 0.5)),
    ],
)
def test_initial_intervals_need_not_be_tight(lines, expected):
    assert bounds(CHAIN + lines, "P(a at 0)") == expected


def test_both_remedies_for_the_rest_work():
    rest, point = re.findall("`(.*?)`", mistake(CHAIN + "initial a in [0.5, 1]").hint)
    assert bounds(f"{CHAIN}initial a in [0.5, 1]\n{rest}", "P(a at 0)") == (0.5, 1)
    assert bounds(CHAIN + point, "P(a at 0)") == (1, 1)
