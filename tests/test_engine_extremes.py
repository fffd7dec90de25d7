"""Long series, outliers, rare events and stiff rates, against 60-digit arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
from oracle import ClosedForm, Problem, assert_encloses, random_problem, rows_of, transitions
from step_counts import assert_takes

import icthmc_dsl as icm

HALVES = [0.5, 0.5], [0.5, 0.5]


def two_states(there, back, values=(), initial=HALVES):
    lower, upper = (np.array([[0, there[end]], [back[end], 0]]) for end in (0, 1))
    return Problem(lower, upper, initial, np.array([0.0, 3.0]), list(enumerate(values, start=1)))


def from_first_state(rates, means, readings=()):
    first = np.eye(len(rates))[0]
    return Problem(rates, rates, (first, first), np.asarray(means, float), list(readings))


def run(problem, *queries):
    """With the readings as a table, which is quicker to read than as many lines."""
    data = dict(zip(("time", "y"), zip(*problem.readings, strict=True), strict=True))
    results = icm.compile(replace(problem, readings=[]).text(*queries)).run(data, progress=False)
    assert set(results.columns["status"]) == {"ok"}
    return results


def check(problem, state, time):
    results = icm.compile(problem.text(f"P(s{state} at {time})", "log_evidence(data)")).run(progress=False)
    oracle = problem.oracle(ClosedForm)
    assert results.count("ok") == 2
    assert_encloses(*rows_of(results["q0"]), *oracle.bounds(np.eye(len(problem.means))[state], time))
    assert_encloses(*rows_of(results["q1"]), *oracle.log_evidence(), kind="evidence")


def filter_two_states(problem, ends):
    """Log odds of s1 at unit gaps, under the rates' lower (0) or upper (1) `ends`, there and back.

    With two states, the rates that favour one at every instant give the filter's extreme.
    """
    there, back = (problem.lower, problem.upper)[ends[0]][0, 1], (problem.lower, problem.upper)[ends[1]][1, 0]
    rise, fall = np.array([there, back]) * -np.expm1(-there - back) / (there + back)
    with np.errstate(divide="ignore"):
        moves = np.log([[1 - rise, rise], [fall, 1 - fall]])
    odds = 0.0
    for _, logs in problem.observations():
        masses = np.logaddexp(moves[0], odds + moves[1]) + logs
        odds = masses[1] - masses[0]
        yield odds


def filter_bounds(problem):
    odds = np.array([list(filter_two_states(problem, ends)) for ends in ((0, 1), (1, 0))])
    return np.exp(-np.logaddexp(0, -odds)).T


@pytest.mark.parametrize("back", [(0.15, 0.25), (0, 0)])
def test_every_row_of_a_long_filter_trace(back):
    random = np.random.default_rng(1)
    problem = two_states((0.001, 0.002), back, random.normal(3 * (np.arange(3000) // 700 % 2)).round(3))
    rows = rows_of(run(problem, "P(s1 at t | data until t) for t in observations")["q0"])
    for row, truth in zip(rows, filter_bounds(problem), strict=True):
        assert_encloses(row, *truth)


def test_a_trace_that_stops_early_agrees_with_whole_sweeps():
    problem = random_problem(2, readings=200)
    trace = rows_of(run(problem, "P(s1 at t | data until t) for t in observations")["q0"])
    for index in (40, 120, 199):
        shorter = replace(problem, readings=problem.readings[: index + 1])
        whole = icm.compile(shorter.text("P(s1 at last)")).run(tol=1e-9, progress=False)["q0"]
        assert_encloses(trace[index], whole.lower, whole.upper, slack=1e-9 / whole.lower)


def test_the_evidence_of_a_long_series_does_not_underflow():
    problem = two_states((0.08, 0.12), (0.15, 0.25), np.random.default_rng(2).normal(1.5, 2, 1000).round(3))
    truth = problem.oracle(ClosedForm).log_evidence()
    assert truth[1] < -1000
    assert_encloses(*rows_of(run(problem, "log_evidence(data)")["q0"]), *truth, kind="evidence")


@pytest.mark.parametrize("later", [195, 204, 215])
def test_a_one_way_chain_parts_by_e900_and_comes_back(later):
    problem = two_states((0.1, 0.1001), (0, 0), [3.0] * 200 + [0.0] * later)
    assert max(filter_two_states(problem, (0, 0))) > 900
    assert_encloses(*rows_of(run(problem, "P(s1 at last)")["q0"]), *filter_bounds(problem)[-1])


@pytest.mark.parametrize("time", [1, 2, 2.5, 3])
def test_an_outlier(time):
    check(two_states((0.08, 0.12), (0.15, 0.25), [0.3, 400.0, 1.0]), 0, time)


def test_an_outlier_that_only_an_unreachable_state_explains():
    check(from_first_state(np.diag([0.7, 0], 1), [0, 0.02, 60], [(1, 60.0)]), 1, 1)


def test_a_rare_observation_decides_the_answer():
    rates = np.diag([0.01] * 6 + [0], 1)
    rates[5, 7] = 0.03
    problem = from_first_state(rates, np.zeros(8), [(0.04, {6, 7})])
    assert problem.oracle(ClosedForm).log_evidence()[1] < -50
    check(problem, 6, 0.04)


@pytest.mark.parametrize("time", [1e-3, 1, 1e5])
def test_stiff_rates_keep_a_small_probability(time):
    check(two_states((1e-6, 3e-6), (1e3, 1e6), initial=([1, 0], [1, 0])), 1, time)


def test_a_rare_failure_after_many_fast_repairs():
    rates = np.array([[0, 1e-6, 0], [1e3, 0, 1e-3], [0, 0, 0]])
    problem = replace(from_first_state(rates, np.zeros(3)), lower=rates / 2, upper=rates * 2)
    # Failure grows with both wear rates and falls with repair, at every instant.
    best = rates * np.array([[0, 0.5, 0], [2, 0, 0.5], [0, 0, 0]])
    worst = rates * np.array([[0, 2, 0], [0.5, 0, 2], [0, 0, 0]])
    truth = [
        from_first_state(q, np.zeros(3)).oracle(ClosedForm).bounds([0, 0, 1], 1e4)[0] for q in (best, worst)
    ]
    assert_encloses(*rows_of(icm.compile(problem.text("P(s2 at 1e4)")).run(progress=False)["q0"]), *truth)


def only_row(text):
    (result,) = icm.compile(text.replace("; ", "\n")).run(progress=False).values()
    assert result.status in ("ok", "partial")
    return rows_of(result)[0]


@pytest.mark.parametrize("rate", ["[900, 1000]", "[5e5, 1e6]"])
@assert_takes("squaring")
def test_a_payoff_that_dies_away_is_crossed_by_squaring(rate):
    assert_encloses(
        only_row(f"states a, b; rate a -> b in {rate}; initial a = 1; query q = P(a at 1e5)"), 0, 0
    )


@pytest.mark.parametrize(("rate", "lower"), [("= 1", -1e4), ("in [1, 2]", -2e4)])
def test_a_stay_too_unlikely_for_a_float(rate, lower):
    text = f"states a, b; rate a -> b {rate}; initial a = 1; observe state = a at 1e4; "
    text += "query q = log_evidence(data)"
    assert_encloses(only_row(text), lower, -1e4, kind="evidence")


def test_idle_states_do_not_widen_a_zero():
    text = (
        "rate a -> b in [0, 1]; rate b -> c in [0.5, 1]; "
        "rate d -> e in [0.03, 0.06]; rate e -> f in [0.1, 0.3]; "
        "rate f -> b in [1, 2]; observe state = c at 5; query q = P(d at 0.5); states a, b, c, d, e, f"
    )
    assert only_row(text + ", idle[1..40]")[:2] == pytest.approx(only_row(text)[:2], abs=1e-6)


def test_an_observation_thirty_jumps_away():
    text = (
        "states q[0..30]; rate q[i] -> q[i + 1] = 0.02 for i in 0..28; rate q[29] -> q[30] in [0.01, 0.02]; "
        "initial q[0] = 1; observe state in {q[29], q[30]} at 1; query q = P(q[30] at 1)"
    )
    ends = []
    for last in (0.01, 0.02):
        reached = transitions(np.diag([0.02] * 29 + [last], 1), 1)[0]
        ends.append(float(reached[30] / (reached[29] + reached[30])))
    assert_encloses(only_row(text), *ends)


def test_a_certain_start_is_exactly_certain():
    assert only_row("states a, b; rate a -> b in [1, 2]; initial a = 1; query q = P(a at 0)") == (1, 1, 0)


@assert_takes("squaring")
def test_a_state_that_can_stay_at_zero_does_not_stop_squaring():
    rates = (
        "rate a -> b in [0, 1.3e-5]; rate a -> e = 0.68; "
        "rate b -> c in [0, 1.1e-8]; rate c -> d in [0, 0.002]; "
        "rate d -> (a, e) in hull((5.2e-6, 1200), (0, 2400)); rate e -> c in [0, 8600]; rate e -> b = 300"
    )
    lower, _, error = only_row(f"states a, b, c, d, e; initial a = 1; {rates}; query q = P(b at 1e10)")
    assert lower == 0 and error <= 1e-6


def test_rates_near_the_smallest_float_give_valid_bounds():
    model = icm.compile(
        "states a, b, c\nrate a -> b in [1e-300, 2e-300]\nrate b -> c in [0.1, 0.3]\ninitial a = 1"
    )
    result = model.query("P(a at 1e299)")
    assert 0 <= result.lower <= np.exp(-0.2) and np.exp(-0.1) <= result.upper <= 1


def test_a_reading_after_an_absurd_gap_ends_loose():
    text = "states a, b\nrate a -> b in [0.1, 0.3]\ninitial a = 1\nobserve state = a at 1e17"
    result = icm.compile(text).query("log_evidence(data)")
    assert result.status == "loose" and result.lower <= -3e16 and result.upper >= -1e16


FAINT_ROWS = {
    "interval": "rate a -> b in [0, {r}]",
    "hull": "rate a -> (b, c) in hull((0, 0), ({r}, 0))",
    "curve": "rate a -> b in [0, {r} * (1 + time)]",
    "curved hull": "rate a -> (b, c) in hull((0, 0), ({r} * (1 + time), 0))",
}


def faint_way_out(row, rate, lead):
    """`b` and `c` are 1 / rate times as likely as `a`, so the answer barely depends on the rate.

    `d` is never reached. Its `lead` in log likelihood only moves the others within their levels.
    """
    behind = [np.sqrt(2 * (lead + each)) for each in (-np.log(rate), 0)]
    return icm.compile(f"""
        states a, b, c, d
        {row.format(r=rate)}
        rate b -> c = 1
        rate d -> a = 1
        initial a = 1
        function f {{ b: 1, c: -1, else: 0 }}
        output y {{ a: Normal({behind[0]}, 1), b, c: Normal({behind[1]}, 1), d: Normal(0, 1) }}
        observe y = 0 at 2
        query q = E(f at 2)
    """).run(progress=False)["q"]


@pytest.mark.parametrize("row", FAINT_ROWS.values(), ids=FAINT_ROWS)
def test_a_gain_that_underflows_is_not_taken_for_a_tie(row):
    ordinary = faint_way_out(row, 1e-20, 0)
    assert ordinary.status == "ok" and ordinary.lower < -0.2
    for rate, lead in [(1e-275, 125), (1e-290, 125), (1e-300, 60)]:
        faint = faint_way_out(row, rate, lead)
        assert faint.lower <= ordinary.lower + 1e-6 and faint.upper >= ordinary.upper - 1e-6


def test_an_exact_entry_weighs_vertices_whose_gains_underflow():
    result = icm.compile("""
        states a, b, c
        rate a -> (b, c) in hull((1e-290, 3e-290), (2e-290, 1e-290), (0.5e-290, 2e-290))
        initial a = 1
        exact b
        output y { b: Normal(15, 1), else: Normal(0, 1) }
        observe state = b at 1
        observe y = 0 at 2
        query q = log_evidence(data)
    """).run(progress=False)["q"]
    least, most = np.log([0.5e-290, 2e-290]) - 15**2 / 2 - np.log(2 * np.pi) / 2
    assert result.lower <= least and result.upper >= most


def test_steps_that_crawl_along_a_tie_are_noticed():
    """`c` can be cut off, so its entry has no size, and its two vertices take turns for ever."""
    model = """
        states a, b, c
        param p in [0, 1]
        rate a -> c = 0.549
        rate a -> b = 0.167
        rate b -> a in [0, {fastest}]
        rate c -> a = 4000 * (1 - p)
        rate c -> b = 3.21e-7 * (1 - p)
        initial a in [0, 0.7]
        initial b in [0.3, 0.5]
        initial c in [1e-9, 1]
        output y {{ c: Poisson([0.5, 2]), a: Poisson([1.5, 3]), b: Poisson([3.5, 5]) }}
        action stir {{
          b: Categorical(b: [0, 0.5], c: [0.25, 1])
          a: Categorical(a: [0.8, 0.95], b: [0.05, 0.2])
        }}
        query q = P(b at 2.00000203 or {{a, c}} at 2.10000203)
    """
    table = {
        "time": [0, 2.03e-6, 0.25000203, 1.00000203, 2.00000203],
        "y": ["", "", "", "60", "2"],
        "state": ["c", "{b, c}", "", "", ""],
        "action": ["", "", "stir", "", ""],
    }
    narrow, wide = (icm.compile(model.format(fastest=rate)).run(table)["q"] for rate in (20, 204000))
    assert narrow.status == wide.status == "ok"
    assert narrow.lower - 1e-5 < wide.lower <= narrow.lower + 1e-6
