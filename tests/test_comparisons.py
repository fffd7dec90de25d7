"""Formulas of queries, `with`, `mean` and `total`, against closed forms."""

import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest

import icthmc_dsl as icm
from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.formulas.expression import Operation, Variable
from icthmc_dsl.model.queries.answers import Answers
from icthmc_dsl.model.queries.bounds import combined
from icthmc_dsl.model.queries.combination import Arithmetic, Part
from icthmc_dsl.report.spooled import SpooledResults
from icthmc_dsl.syntax.formatter import format_text

e = math.exp
DECAY = "states a, b\nrate a -> b = 0.15 in [0.1, 0.2]\ninitial a = 1\n"
DOSED = "states a, b\nrate a -> b = 0.1 * (1 + x)\ninitial a = 1\n"
SITES = (
    "states a, b\ncovariate site in {north, south}\ncovariate arm\ninitial a = 1\n"
    "rate a -> b in [0.1 * if(site = north, 1, 2), 0.3 + arm]\n"
)
COHORT = {
    "subject": ["p", "q", "r", "s"],
    "time": [1, 2, 3, 1],
    "state": ["a"] * 4,
    "site": ["south", "north", "north", "south"],
    "arm": [0, 0, 0, 1],
}


def ask(model, query, data=None):
    return icm.compile(model).query(query, data, progress=False)


def check(found, lower, upper=None, tol=1e-6):
    """The bounds hold, lie within their error, and meet the tolerance."""
    lower, upper = np.array(lower), np.array(lower if upper is None else upper)
    assert np.all(found.status == "ok")
    for gap in (lower - found.lower, found.upper - upper):
        assert np.all((gap >= -1e-14) & (gap <= found.error + 1e-14))
    assert np.all(found.error <= tol * np.maximum(1, np.minimum(abs(lower), abs(upper))))


def code(model, query, data=None):
    with pytest.raises(icm.ModelError) as caught:
        ask(model, query, data)
    return caught.value.diagnostics[0].code


def test_parts_combine_as_intervals_with_a_verdict_and_an_estimate():
    found = ask(DECAY + "const k = 2\n", "P(a at 1) - k * P(a at 20) / t > 0 for t in {0.1, 1}")
    times = np.array([0.1, 1])
    check(found, e(-0.2) - 2 * e(-2) / times, e(-0.1) - 2 * e(-4) / times)
    assert found.answer.tolist() == ["undecided", "yes"]
    assert found.estimate == pytest.approx(e(-0.15) - 2 * e(-3) / times, abs=1e-6)


def test_parts_are_tightened_where_they_cancel():
    check(ask(DECAY, f"1000 * P(a at 5) - {1000 * e(-1)!r}"), 0, 1000 * (e(-0.5) - e(-1)))


def test_a_row_is_loose_if_no_tightening_suffices():
    found = ask(DECAY, f"1e14 * (P(a at 5) - {e(-1)!r})")
    assert found.status == "loose"
    assert found.lower <= 0


@pytest.mark.parametrize(
    ("query", "lower", "upper"),
    [
        ("P(a at 0) / P(b at 0)", -math.inf, math.inf),
        ("1 / (P(a at 5) - 0.5)", -math.inf, math.inf),
        ("1 / P(b at 1)", 1 / (1 - e(-0.2)), math.inf),
        ("-1 / P(b at 1)", -math.inf, -1 / (1 - e(-0.2))),
        ("E(time until b) - 1", 4, math.inf),
        ("1 / E(time until b)", 0, 0.2),
        ("E(time until a | from b) + 1", math.inf, math.inf),
        ("total(E(time until a | from b))", math.inf, math.inf),
        ("E(time until a | from b) - E(time until a | from b)", -math.inf, math.inf),
        ("E(time until a | from b) / E(time until a | from b)", -math.inf, math.inf),
    ],
)
def test_infinities_and_divisors_that_may_be_0(query, lower, upper):
    found = ask("states a, b\nrate a -> b in [0, 0.2]\ninitial a = 1\n", query)
    assert (found.lower, found.upper) == pytest.approx((lower, upper), rel=2e-6)
    assert found.status == "ok"


@pytest.mark.parametrize("operator", "+-*/")
def test_the_true_bounds_lie_within_the_error_in_exact_arithmetic(operator):
    random = np.random.default_rng(5)
    count = 300
    true = np.sort(random.normal(size=(2, count, 2)), axis=2)
    parts = [
        Answers(
            x[:, 0] - 1e-9, x[:, 1] + 2e-9, np.full(count, 3e-9), np.zeros(count, int), np.full(count, -1)
        )
        for x in true
    ]
    operands = {name: (Part(k), np.arange(count)) for k, name in enumerate("xy")}
    expression = Operation((operator,), (Variable("x"), Variable("y")), Span(""))
    found = combined(Arithmetic(expression, operands, {}, count), parts, np.array([[-np.inf, np.inf]]))
    apply = {"+": Fraction.__add__, "-": Fraction.__sub__, "*": Fraction.__mul__, "/": Fraction.__truediv__}
    for x, y, lower, upper, error in zip(*true, found.lower, found.upper, found.error, strict=True):
        if operator == "/" and y[0] < 0 < y[1]:
            assert (lower, upper) == (-np.inf, np.inf)
            continue
        values = [apply[operator](Fraction(p), Fraction(q)) for p, q in itertools.product(x, y)]
        assert 0 <= min(values) - Fraction(lower) <= error
        assert 0 <= Fraction(upper) - max(values) <= error


def test_a_constant_is_replaced_from_the_last_reading_on():
    model = DOSED + "const x = 0\nobserve state = a at 2\n"
    check(ask(model, "P(a at 5 | with x = k) for k in {1, 3}"), [e(-0.6), e(-1.2)])
    check(ask(model, "P(a at 5 | no data, with x = x) for x in {1, 3}"), [e(-1), e(-2)])
    check(ask(model, "P(a at t | with x = 1) for t in {1, 3}"), [1, e(-0.2)])
    check(ask(model, "E(time until b | with x = 1) / E(time until b)"), 0.5)


def test_derived_constants_functions_and_the_part_itself_follow():
    model = (
        "states a, b\nconst x = 0\nconst r = 0.1 * double\nconst double = 2^x\nrate a -> b = r\n"
        "initial a = 1\nfunction cost { a: 10 + 5 * double, b: 0 }\n"
    )
    check(ask(model, "E(cost during [0, infinity] | with x = k) for k in 0..2"), [150, 100, 75])
    check(ask(model, "P(a at double | with x = 1) * double"), e(-0.4))
    check(ask(model, "E(cost during [0, infinity] | with x = 1, with r = 1)"), 20)


def test_the_initial_set_follows_only_a_part_without_readings():
    model = (
        "states a, b\nconst p = 0.5\nrate a -> b = 0.1\ninitial a = p\ninitial b = 1 - p\n"
        "output y { a: Categorical(1: 0.8, 2: 0.2), b: Categorical(1: 0.2, 2: 0.8) }\nobserve y = 1 at 0\n"
    )
    query = "P(a at 1 | no data, with p = k) for k in {0.1, 0.9}"
    check(ask(model, query), [0.1 * e(-0.1), 0.9 * e(-0.1)])
    check(ask(model, "P(a at 1 | with p = 0.1)"), 0.8 * e(-0.1))
    estimated = ask(model.replace("= 0.1\n", "= 0.1 +- 0.05\n"), query)
    assert estimated.estimate == pytest.approx([0.1 * e(-0.1), 0.9 * e(-0.1)], abs=1e-6)
    assert "replace p" in icm.compile(f"{model}query q = {query}").plan()
    assert not icm.lint(f"{model}query q = {query}")


def test_actions_and_forecasts_follow():
    model = (
        "states a, b\nconst p = 0.5\nrate a -> b = 0.1\ninitial b = 1\ndo mend at 1\n"
        "action mend { b: Categorical(a: p, b: 1 - p) }\n"
        "output y { a: Categorical(1: 1), b: Categorical(1: p, 2: 1 - p) }\n"
    )
    check(ask(model, "P(a at 2 | with p = k) for k in {0.2, 1}"), [0.2 * e(-0.1), e(-0.1)])
    query = "P(b at 1 | do mend at 0, with p = 0.2) - P(a at 1 | with p = 0.9)"
    check(ask(model, query), 0.8 * (1 - 0.2 * e(-0.1)) - 0.9)
    check(ask(model, "P(y = 1 at 0.5 | with p = 0.3)"), 0.3)
    assert code(model + "observe y = 1 at 1\n", "P(a at 2 | with p = 1)") == "cannot-replace"


def test_a_covariate_is_replaced_in_later_rows_too_and_others_keep_their_changes():
    model = "states a, b\ncovariate x planned\ncovariate z measured\nrate a -> b = x + z\ninitial a = 1\n"
    data = {"time": [1, 2, 3], "state": ["a", "", ""], "x": [1, 2, 3], "z": [0.1, 0.2, 0.3]}
    check(ask(model, "P(a at 4 | with x = 0)", data), e(-0.6))
    check(ask(model, "P(a at 4 | data until 2, with x = 0)", data), e(-0.5))
    check(ask(model, "P(a at 4 | data until 2, with z = 0)", data), e(-6))
    check(ask(model, "P(a at 4 | no data, with x = 0)", data), e(-0.4))


def test_a_replaced_age_goes_on_growing():
    model = (
        "states a, b\ncovariate age grows\nrate a -> b = 0.001 * age\ninitial a = 1\n"
        "output y { else: Exponential(age / 100) }\n"
    )
    data = {"time": [2], "state": ["a"], "age": [40], "y": [""]}
    check(ask(model, "P(a at 12 | with age = 70)", data), e(-0.75))
    check(ask(model, "P(a at 10 | no data, with age = 70)", data), e(-0.75))
    check(ask(model, "P(y > 1 at 12 | with age = 70)", data), e(-0.8))


def test_labels_and_loops_over_them():
    found = ask(SITES, "mean(P(a at last + 1 | with site = s, with arm = 0)) for s in {south, north}", COHORT)
    check(found, e(-0.3), [e(-0.2), e(-0.1)])
    assert found["s"].tolist() == ["south", "north"]
    assert code(SITES, "P(a at 9 | with site = east)", COHORT) == "unknown-label"


def test_means_and_totals_by_groups():
    found = ask(SITES, "mean(P(a at 4)) by site, arm", COHORT)
    check(found, [(e(-0.6) + e(-0.3)) / 2, e(-0.9), e(-3.9)], [(e(-0.2) + e(-0.1)) / 2, e(-0.6), e(-0.6)])
    assert found.to_frame()[["subject", "site", "arm"]].to_numpy().tolist() == [
        ["", "north", 0],
        ["", "south", 0],
        ["", "south", 1],
    ]
    check(ask(SITES, "total(log_evidence(data))", COHORT), -3.1, -0.9)
    check(ask(SITES, "total(2 * P(a at last + d)) / total(1) by arm for d in {0}", COHORT), [2, 2])
    mixed = ask(SITES, "P(a at last) - mean(P(a at last + 1)) by arm", COHORT)
    assert mixed.subject.tolist() == COHORT["subject"]
    assert mixed.upper == pytest.approx([1 - e(-0.3)] * 3 + [1 - e(-1.3)], abs=2e-6)


def test_an_impossible_subject_makes_only_its_group_impossible():
    data = COHORT | {"subject": ["p", "q", "q", "s"], "state": ["a", "b", "a", "a"]}
    results = icm.compile(SITES + "query q = mean(P(a at 4)) > 0 by site").run(data, progress=False)
    assert results["q"].status.tolist() == ["impossible", "ok"]
    assert results["q"].answer.tolist() == [None, "yes"]
    assert "impossible" in {each.code for each in results.diagnostics}


@pytest.mark.parametrize("states", ["aaaa", "aaba"])
def test_a_stream_gives_the_mean_of_the_whole_table(monkeypatch, states):
    monkeypatch.setattr("icthmc_dsl.data.batches.MOST_ROWS", 2)
    model = icm.compile(
        SITES.replace(" in [", " = 0.25 in [").replace("initial", "const c = 1\ninitial")
        + "query m = t * mean(P(a at t) - P(a at t | with arm = 2)) > 1 by site for t in 4..5\n"
        "query own = 1 - P(a at 4)\nquery fit = total(log_evidence(data)) / total(c)\n"
        "query p = mean(P(a at 4)) by arm, site\n"
        "query close = 1000 * mean(P(a at 4 | from a) - 0.4493) by arm"
    )
    data = COHORT | {"state": list(states), "site": ["south", "north", "south", "north"]}
    *batches, last = model.stream(data, progress=False)
    assert [list(each) for each in batches] == [["own"]] * 2
    whole = model.run(data, progress=False)
    assert list(last) == ["m", "fit", "p", "close"]
    for name, found in last.items():
        for column, values in whole[name].columns.items():
            if values.dtype == object:
                assert found.columns[column].tolist() == values.tolist()
            else:
                assert found.columns[column] == pytest.approx(
                    values, rel=2e-6, abs=2e-4 if column == "error" else 2e-6
                )


def test_batches_give_a_formula_the_same_digits(monkeypatch):
    monkeypatch.setattr("icthmc_dsl.data.batches.MOST_ROWS", 1)
    model = icm.compile(
        SITES + "const k = 0\nquery q = P(a at 4 + k | with k = 1) / P(a at 4 | with arm = 2)"
    )
    batches = [pickle.loads(pickle.dumps(each)) for each in model.stream(COHORT, progress=False)]
    assert [each["q"].upper for each in batches] == model.run(COHORT, progress=False)["q"].upper.tolist()


def test_a_monitor_compares_but_has_no_mean():
    monitor = pickle.loads(pickle.dumps(icm.compile(DOSED + "const x = 0\n"))).monitor()
    monitor.observe(2, state="a")
    check(monitor.query("P(a at 5 | with x = 1) - P(a at 5)"), e(-0.6) - e(-0.3))
    with pytest.raises(icm.ModelError, match="one subject"):
        monitor.query("mean(P(a at 5))")
    monitor = icm.compile(DOSED + "const x = 0\nquery q = P(a at 5 | with x = 1)").monitor()
    monitor.observe(2, state="a")
    check(monitor.query("q"), e(-0.6))
    check(monitor.query("P(a at 5)"), e(-0.3))


@pytest.mark.parametrize(
    ("more", "query", "expected"),
    [
        ("observe state = a at 9", "P(a at 5 | with x = 1)", "with-changes-nothing"),
        ("observe state = a at x", "P(a at 5 | with x = 1)", "cannot-replace"),
        ("const y = x + 1\nstates s[0..y]", "P(a at 5 | with x = 1)", "cannot-replace"),
        ("", "P(a at 5 | with x = 1, with x = 2)", "stated-twice"),
        ("", "P(a at 5 | with y = 1)", "unknown-name"),
        ("", "P(a at 5 | with x = -2)", "negative-rate"),
        ("", "mean(P(a at t)) for t in 0..last", "own-times"),
        ("", "P(a at 1)^2", "not-a-part"),
    ],
)
def test_refusals(more, query, expected):
    assert code(f"{DOSED}const x = 0\n{more}\n", query) == expected


def test_the_new_words_still_serve_as_names():
    model = (
        "states mean, total\nconst with = 2\nconst by = 0.1\nconst P = 3\nrate mean -> total = by\n"
        "initial mean = 1\n"
    )
    check(ask(model, "P * P(mean at with | with by = by * with) > by"), 3 * e(-0.4))


def test_the_formatter():
    tidy = "query q = -mean(P(a at 1 | with x = -1) - 2 * P(b at 1)) / total(1) by site, arm > 0\n"
    assert format_text(tidy.replace("(", " ( ").replace(" = ", "=")) == tidy


def test_reports_and_plots_take_every_kind_of_row():
    model = icm.compile(
        SITES + "query m = mean(P(a at t)) by site for t in 4..6\nquery fit = total(log_evidence(data))\n"
        "query d = P(a at 5 | with arm = 1) - P(a at 5) < 0\n"
    )
    results = model.run(COHORT, progress=False)
    assert results.columns["query"].tolist() == ["d"] * 4 + ["m"] * 6 + ["fit"]
    assert "d: part 1 - part 2" in model.plan(COHORT)
    assert len(results.plot().axes) == 3  # the groups share one
    assert len(results.plot(subject="p").axes) == 1
    assert "If the rates were constant" in str(model.explain("d", COHORT))


def test_spooled_batches_hold_the_rows_of_the_cohort(monkeypatch):
    monkeypatch.setattr("icthmc_dsl.data.batches.MOST_ROWS", 2)
    model = icm.compile(SITES + "query m = mean(P(a at 4)) by site")
    spooled = SpooledResults(model.stream(COHORT, progress=False))
    lines, whole = ("".join(each.to_csv()).splitlines() for each in (spooled, model.run(COHORT)))
    assert [line.split(",")[:3] for line in lines] == [line.split(",")[:3] for line in whole]
    assert str(spooled.summary).startswith("Read 4 subjects")
    assert ["`m`" in each.message for each in spooled.diagnostics] == [True]


@pytest.mark.parametrize("mean", ["[-1, 1]", "m"])
def test_constant_rates_refuse_to_untie_an_uncertain_output(mean):
    model = (
        f"assume constant rates\n{DECAY}const x = 1\nparam m in [-1, 1]\n"
        f"output y {{ a: Normal({mean}, 1), b: Normal(x, 1) }}\n"
    )
    assert code(model, "P(y > 2 at 1 | with x = 2)") == "cannot-replace"
