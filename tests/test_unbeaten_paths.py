"""`likeliest(path at t)`, against Viterbi's algorithm and a comparison of every pair of paths."""

import pickle
from itertools import islice, product

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import norm

import icthmc_dsl as icm

QUERY = "likeliest(path at t) for t in observations"
NAMES = "abc"
OUTPUT = "output y { a: Normal(0, 0.8), b: Normal(1, 0.8), c: Normal(2, 0.8) }\n"
RATES = np.array([[0, 0.5, 0], [0.3, 0, 0.4], [0.2, 0, 0]])
TABLE = {"time": [1, 2, 3, 4], "y": [0.4, 1.6, 0.7, 2.6]}


def text(lower, upper, rest="initial a = 1\n" + OUTPUT):
    edges = zip(*np.nonzero(upper), strict=True)
    rates = (f"rate {NAMES[x]} -> {NAMES[y]} in [{lower[x, y]:.12g}, {upper[x, y]:.12g}]\n" for x, y in edges)
    return "states a, b, c\n" + "".join(rates) + rest


def densities(readings):
    return np.nan_to_num(norm.pdf(np.array(readings, dtype=float)[:, None], [0, 1, 2], 0.8), nan=1)


def flow(lower, upper, duration, kept=1.0, factor=lambda left: 1.0):
    """Runge and Kutta's method for the lower transition operator. Jumps to states not `kept` count as 0."""

    def slope(u, left):
        rises = (u * kept)[:, None] - u[:, :, None]
        return factor(left) * np.minimum(lower * rises, upper * rises).sum(axis=2)

    def apply(u):
        h = duration / 24
        for left in duration - h * np.arange(24):
            k1 = slope(u, left)
            k2 = slope(u + h / 2 * k1, left - h / 2)
            k3 = slope(u + h / 2 * k2, left - h / 2)
            u = u + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(u + h * k3, left - h))
        return u

    return apply


def brute_force(steps, least, most=None, starts=((1, 0, 0),)):
    """The possible paths x with no y for which 1_y - 1_x has a positive lower expectation."""
    most = least if most is None else most

    def lower_expectation(gambles):
        for step, low, high in zip(steps[::-1], least[::-1], most[::-1], strict=True):
            u = gambles.reshape(-1, 3)
            u = np.minimum(u * low, u * high)
            moving = u.any(axis=1)
            u[moving] = step(u[moving])
            if len(u) == count:
                return (u @ np.transpose(starts)).min(axis=1)
            gambles = u[np.arange(len(u)), np.arange(len(u)) % 3]  # from the state that ends the history
        raise AssertionError

    paths = list(product(NAMES, repeat=len(steps)))
    count, each = len(paths), np.eye(len(paths))
    is_possible = lower_expectation(-each) < 0
    count **= 2
    margins = lower_expectation(each[:, None] - each).reshape(len(paths), -1).max(axis=0)
    return [path for path, kept in zip(paths, is_possible & (margins <= 0), strict=True) if kept]


def check(model, table, expected, query=QUERY, status="ok"):
    result = icm.compile(model).query(query, table)
    assert sorted(result.paths) == expected
    assert list(result.answer) == ["|".join(sorted(set(states))) for states in zip(*expected, strict=True)]
    assert set(result.status) == {status}


def viterbi(rates, times, likelihoods):
    score, back = np.array([0, -np.inf, -np.inf]), []
    for gap, likelihood in zip(np.diff(times, prepend=0), likelihoods, strict=True):
        sums = score[:, None] + np.log(expm((rates - np.diag(rates.sum(axis=1))) * gap) * likelihood)
        back.append(sums.argmax(axis=0))
        score = sums.max(axis=0)
    path = [score.argmax()]
    for pointers in back[:0:-1]:
        path.append(pointers[path[-1]])
    return tuple(NAMES[state] for state in path[::-1])


def test_a_precise_cohort_gets_viterbis_paths():
    random = np.random.default_rng(0)
    lengths = {"p": 7, "q": 300, "r": 1, "s": 40}
    times = {name: random.choice([0.5, 1, 1.7], n).cumsum() for name, n in lengths.items()}
    readings = {name: random.normal(1, 1.2, n) for name, n in lengths.items()}
    table = {
        "subject": np.repeat(list(lengths), list(lengths.values())),
        "time": np.concatenate(list(times.values())),
        "y": np.concatenate(list(readings.values())),
    }
    result = icm.compile(text(RATES, RATES)).query(QUERY, table)
    expected = {name: [viterbi(RATES, times[name], densities(readings[name]))] for name in lengths}
    assert pickle.loads(pickle.dumps(result)).paths == expected
    assert list(result.answer) == [state for (path,) in expected.values() for state in path]


def test_wider_rates_leave_more_paths():
    result = icm.compile(text(0.7 * RATES, 1.3 * RATES)).query(QUERY, TABLE)
    assert list(result.answer) == ["a|b", "a|b|c", "b|c", "c"]


@pytest.mark.parametrize("seed", range(24))
def test_random_models_agree_with_brute_force(seed):
    random = np.random.default_rng(seed)
    centre = random.uniform(0.2, 1, (3, 3)).round(2) * (1 - np.eye(3)) * (random.random((3, 3)) < 0.8)
    width = random.choice([0.05, 0.2, 0.4])
    lower, upper = centre * (1 - width), centre * (1 + width)
    if seed % 3 == 1:
        lower = lower * (random.random((3, 3)) < 0.5)
    gaps = random.choice([0.4, 0.9, 1.3], 3)
    readings = random.normal(1, 1, 3).round(2)
    if seed % 4 == 3:
        readings[seed % 3] = np.nan
    initial, starts = [
        ("initial a = 1\n", [(1, 0, 0)]),
        ("", np.eye(3)),
        ("initial a in [0.4, 0.6]\ninitial b in [0.4, 0.6]\n", [(0.4, 0.6, 0), (0.6, 0.4, 0)]),
    ][seed // 8]
    expected = brute_force([flow(lower, upper, gap) for gap in gaps], densities(readings), starts=starts)
    check(text(lower, upper, initial + OUTPUT), {"time": gaps.cumsum(), "y": readings}, expected)


LOWER, UPPER = 0.85 * RATES, 1.15 * RATES
UNIT = flow(LOWER, UPPER, 1)
THREE = {"time": [1, 2, 3], "y": [0.6, 1.6, 0.9]}
SEEN = densities(THREE["y"])


def test_an_imprecise_output():
    output = "output y {\n" + "".join(
        f"{state}: Categorical(u: {p} +- 10%, v: {1 - p:.2f} +- 90%)\n"
        for state, p in zip(NAMES, (0.8, 0.5, 0.2), strict=True)
    )
    u = np.array([0.8, 0.5, 0.2]) * [[0.9], [1.1]]
    least, most = np.array([u, 1 - u[::-1], 1 - u[::-1]]).transpose(1, 0, 2)
    table = {"time": [1, 2, 3], "y": ["u", "v", "v"]}
    check(text(LOWER, UPPER, f"initial a = 1\n{output}}}\n"), table, brute_force([UNIT] * 3, least, most))


def test_a_state_is_that_after_the_actions_of_its_time():
    model = text(LOWER, UPPER) + "action mend { b: a }\n"
    half = flow(LOWER, UPPER, 0.5)
    between = [UNIT, lambda u: half(half(u)[:, [0, 0, 2]]), UNIT]
    check(model + "do mend at 1.5\n", THREE, brute_force(between, SEEN))
    at_row = [UNIT, lambda u: UNIT(u[:, [0, 0, 2]] * SEEN[1]), UNIT]
    check(model + "do mend at 2\n", THREE, brute_force(at_row, [SEEN[0], np.ones(3), SEEN[2]]))
    query = "likeliest(path at t | data until 1, do mend at 1.5) for t in observations"
    check(model, THREE, brute_force(between, [SEEN[0], np.ones(3), np.ones(3)]), query)


def test_an_exact_entry():
    is_c = np.array([0.0, 0.0, 1.0])
    unrecorded = flow(LOWER, UPPER, 1, kept=1 - is_c)

    def entry(u):
        return unrecorded(np.minimum(LOWER * u[:, None], UPPER * u[:, None]).sum(axis=2))

    table = {"time": [1, 2, 3, 4], "y": [0.6, 0.3, None, None], "state": [None, None, "c", None]}
    expected = brute_force([unrecorded, unrecorded, entry, UNIT], [*densities([0.6, 0.3]), is_c, np.ones(3)])
    check(text(LOWER, UPPER) + "exact c\n", table, expected)


def timed(factor):
    edges = zip(*np.nonzero(RATES), strict=True)
    rates = "".join(f"rate {NAMES[x]} -> {NAMES[y]} = {RATES[x, y]} * {factor} +- 15%\n" for x, y in edges)
    return f"states a, b, c\n{rates}initial a = 1\n{OUTPUT}"


def test_rates_that_follow_time():
    steps = [flow(LOWER, UPPER, 1, factor=lambda left, t=t: np.exp(0.6 * (t + left))) for t in range(3)]
    check(timed("exp(0.6 * time)"), THREE, brute_force(steps, SEEN))


def test_covariates_and_their_replacement():
    model = timed("dose") + "covariate dose planned\n"
    table = THREE | {"dose": [1, 4, 4]}
    fast = flow(4 * LOWER, 4 * UPPER, 1)
    check(model, table, brute_force([UNIT, UNIT, fast], SEEN))
    blind = [SEEN[0], np.ones(3), np.ones(3)]
    query = "likeliest(path at t | data until 1{}) for t in observations"
    check(model, table, brute_force([UNIT, UNIT, fast], blind), query.format(""))
    check(model, table, brute_force([UNIT, fast, fast], blind), query.format(", with dose = 4"))


def test_conditions():
    model = icm.compile(text(LOWER, UPPER))
    expected = brute_force([UNIT] * 3, np.ones((3, 3)), starts=[(0, 1, 0)])
    check(text(LOWER, UPPER), THREE, expected, "likeliest(path at t | from b) for t in observations")
    online = model.query("likeliest(path at t | data until t) for t in observations", THREE)
    for row in range(3):
        assert sorted(online.iter_paths(row)) == brute_force([UNIT] * (row + 1), SEEN[: row + 1])
    with pytest.raises(ValueError, match="iter_paths"):
        online.paths  # noqa: B018


TWINS = "states a, b, c\nrate a -> b = 2\nrate a -> c = 2\ninitial a = 1\n"


def test_tied_paths_all_stand():
    check(TWINS, {"time": [1, 2]}, [("b", "b"), ("c", "c")])


def test_a_chance_far_below_the_tolerance_still_counts():
    model = "states a, b, c\nrate a -> b = 1\nrate b -> c = 1\ninitial a = 1\nstart 0\n" + OUTPUT
    check(model, {"time": [100, 101], "y": [-70, 1]}, [("a", "b")])


def test_a_start_that_all_paths_share_may_have_no_lower_chance():
    model = "states a, b, c\nrate a -> b in [0, 1]\nrate b -> c = 0.1\ninitial a = 1\n"
    check(model, {"time": [1, 2], "state": ["b", None]}, [("b", "b")], status="partial")


def test_an_impossible_record_has_no_path():
    result = icm.compile(TWINS).query(QUERY, {"time": [1, 2], "state": ["b", "c"]})
    assert (result.paths, list(result.answer), set(result.status)) == ([], [None, None], {"impossible"})


def test_countless_paths_are_never_listed_to_find_their_states():
    table = {"time": np.arange(1, 501), "y": np.random.default_rng(1).normal(1, 1, 500)}
    result = icm.compile(text(LOWER, UPPER)).query(QUERY, table)
    assert set(result.status) == {"ok"}
    assert len(set(islice(result.iter_paths(), 20))) == 20
    with pytest.raises(ValueError, match="over 2,000 paths"):
        result.paths  # noqa: B018


def test_constant_rates_are_loose_unless_exact():
    assume = "assume constant rates\n"
    result = icm.compile(text(0.7 * RATES, 1.3 * RATES) + assume).query(QUERY, TABLE)
    assert list(result.status) == ["loose" if "|" in answer else "ok" for answer in result.answer]
    for factors in np.random.default_rng(2).choice([0.7, 1.3], (20, 3, 3)):
        assert viterbi(RATES * factors, TABLE["time"], densities(TABLE["y"])) in result.paths
    check(TWINS + assume, {"time": [1, 2]}, [("b", "b"), ("c", "c")])


@pytest.mark.parametrize("seed", range(6))
def test_constant_rates_drop_only_paths_that_one_rival_beats_in_every_chain(seed):
    random = np.random.default_rng(seed)
    table = {"time": np.arange(1, 6), "y": random.normal(1, 1, 5)}
    kept = icm.compile(text(LOWER, UPPER) + "assume constant rates\n").query(QUERY, table).paths
    paths = np.array(list(product(range(3), repeat=5)))
    sources = np.column_stack([np.zeros(len(paths), int), paths[:, :-1]])
    margins = np.inf
    for factors in product([0.85, 1.15], repeat=4):
        rates = RATES.copy()
        rates[RATES > 0] *= factors
        chances = expm(rates - np.diag(rates.sum(axis=1)))[sources, paths]
        joint = (chances * densities(table["y"])[np.arange(5), paths]).prod(axis=1)
        margins = np.minimum(margins, joint[:, None] - joint)
    assert {tuple(NAMES[x] for x in path) for path in paths[margins.max(axis=0) <= 0]} <= set(kept)


def test_constant_rates_settle_most_of_a_long_record():
    table = {"time": np.arange(1, 301), "y": np.random.default_rng(1).normal(1, 1.2, 300)}
    model = text(0.98 * RATES, 1.02 * RATES) + "assume constant rates\n"
    result = icm.compile(model).query(QUERY, table)
    central = viterbi(RATES, table["time"], densities(table["y"]))
    assert all(state in answer for state, answer in zip(central, result.answer, strict=True))
    assert (result.status == "ok").mean() > 0.5


def test_a_monitor_agrees():
    monitor = icm.compile(text(LOWER, UPPER)).monitor()
    for time, y in zip(*THREE.values(), strict=True):
        monitor.observe(time, y=y)
    assert sorted(monitor.query(QUERY).paths) == brute_force([UNIT] * 3, SEEN)


def test_path_is_still_a_name():
    model = icm.compile("states path, b\nrate path -> b = 1\ninitial path = 1\nobserve state = path at 1")
    assert model.query("likeliest(path at 1)").paths == [("path",)]
    assert model.query("P(path at 1)").paths is None
