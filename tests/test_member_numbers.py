"""The formulas of the coordinates, at seeded points, against numbers worked out by hand."""

import numpy as np
import pytest

import icthmc_dsl as icm
from icthmc_dsl.data import gather
from icthmc_dsl.model.formulas.expression import evaluate
from icthmc_dsl.model.formulas.loops import TIME
from icthmc_dsl.model.parameters.numbers import KNOWN
from icthmc_dsl.model.timeline.problem import pose
from icthmc_dsl.runner.numbers import member_numbers

START = "initial a = 1\n"


class Posed:
    def __init__(self, statements, data=None, with_initial=False):
        text = f"states a, b, c\n{statements}\nassume constant rates\nquery q = P(b at 3)\n"
        specification = icm.compile(text)._specification
        observations = gather(specification, data)
        cases = [query.cases(observations.cohort) for query in specification.queries]
        self.problem, cases = pose(specification.chain, observations.cohort, cases)
        self.numbers = member_numbers(specification, observations, self.problem, cases, with_initial)
        self.space = self.numbers.space

    def points(self, count=40):
        """Seeded ones that meet the couplings."""
        points = np.random.default_rng(0).random((count, self.space.size))
        for coupling in self.space.couplings:
            for terms, (low, high) in coupling.constraints():
                total = points[:, list(terms)] @ np.array(list(terms.values()), dtype=float)
                points = points[(low is None or total >= low) & (high is None or total <= high)]
        assert len(points) > 2
        return points

    def parameter(self, name, point):
        constant, terms = self.space.parameters[name]
        return constant + sum(factor * point[k] for k, factor in terms.items())

    def edge(self, name):
        rates = self.problem.rates
        source, target = map("abc".index, name)
        return int(np.flatnonzero((rates.source == source) & (rates.target == target))[0])

    def rate(self, name, point, s=0.0):
        """In each regime."""
        return table_at(self.numbers.rates, point, s)[:, self.edge(name)]

    def growing(self, name, s):
        return self.problem.covariates[name] + s * self.problem.rates.curves.radius


def table_at(numbers, point, s=0.0):
    """NaN where the problem's own value stands."""
    found = []
    for each in numbers.formulas:
        values = {k: v + s * each.radius if k in each.growing else v for k, v in each.known.items()}
        values |= {k: f.constant + (f.factor * point[f.coordinate]).sum(1) for k, f in each.inputs.items()}
        found.append(evaluate(each.expression, values, each.size))
    return np.concatenate([*found, [np.nan]])[numbers.number]


def cohort(**covariates):
    count = len(next(iter(covariates.values())))
    return {"subject": list(range(count)), "time": [0.0] * count, **covariates}


def test_a_precise_rate_has_no_coordinate_and_equal_rates_share_a_number():
    posed = Posed(f"param w in [1, 2]\nrate a -> b = 2 * w\nrate b -> c = 2 * w\nrate c -> a = 3\n{START}")
    assert posed.space.size == 1
    assert posed.numbers.rates.number.tolist() == [[0, 0, KNOWN]]
    assert [each.tolist() for each in posed.numbers.rates.uses] == [[0], [0]]
    assert posed.rate("bc", np.array([0.25])) == pytest.approx(2.5)


def test_an_equation_takes_a_coordinate_away():
    posed = Posed(
        "rate a -> b in [0, 1]\nrate b -> c in [0.2, 0.4]\nrate c -> a in [0.1, 0.3]\n"
        f"constraint rate(a -> b) + rate(b -> c) + rate(c -> a) = 1\n{START}"
    )
    assert (posed.space.size, posed.space.couplings) == (2, [])
    assert table_at(posed.numbers.rates, np.array([0.5, 1.0])) == pytest.approx(np.array([[0.4, 0.3, 0.3]]))


def test_inequalities_that_leave_one_point_leave_no_coordinate():
    posed = Posed(
        "rate a -> b in [1, 2]\nrate b -> c in [1, 2]\nrate c -> a in [1, 3]\n"
        f"constraint rate(a -> b) + rate(b -> c) <= 2\n{START}"
    )
    assert posed.space.size == 1
    assert posed.rate("ca", np.array([0.5])) == pytest.approx(2)


@pytest.mark.parametrize("count, size", [(3, 3), (8, 8), (9, 1)])
def test_an_interval_is_one_unknown_for_each_distinct_pair_of_ends(count, size):
    data = cohort(x=[*range(1, count + 1)] * 2, arm=[0] * count + [1] * count)
    posed = Posed(
        f"covariate x\ncovariate arm\nrate a -> b in [x, 2 * x]\nrate b -> c = 1 + arm\n{START}", data
    )
    assert (posed.space.size, posed.space.is_pooled.any()) == (size, count > 8)
    x, point = posed.problem.covariates["x"].astype(int), posed.points()[0]
    assert posed.rate("ab", point) == pytest.approx(x * (1 + point[(x - 1) % size]))
    assert posed.numbers.rate_variant[:, posed.edge("ab")].tolist() == ((x - 1) * (count > 8)).tolist()


@pytest.mark.parametrize(
    "statement, size",
    [
        ("rate a -> (b, c) in hull((x, 0), (0, 1))", 2),
        ("param w in [1, 2]\nrate a -> b in [x * w, 2 * x * w]", 3),
        ("rate a -> b in [0, x]\nrate a -> c in [0, 1]\nconstraint exit(a) <= 1.5", 4),
        ("rate a -> b = if(x + arm / 2 > 1.7, 2, 1) * (1 + time) +- 10%", 2),
    ],
)
def test_arms_that_give_a_statement_the_same_numbers_share_its_unknowns(statement, size):
    data = cohort(x=[1, 2, 1, 2], arm=[0, 0, 1, 1])
    posed = Posed(f"covariate x\ncovariate arm\n{statement}\nrate b -> c = 1 + arm\n{START}", data)
    assert posed.space.size == size
    x, arm = (posed.problem.covariates[name] for name in ("x", "arm"))
    rates = posed.rate("ab", posed.points()[0])
    assert sorted(rates[arm == 0]) == pytest.approx(sorted(rates[arm == 1]))
    assert abs(rates[x == 1][0] - rates[x == 2][0]) > 1e-3


def test_rates_that_follow_time():
    posed = Posed(
        "covariate age grows\nparam base in [0.01, 0.02]\nparam k in [1, 2]\n"
        "rate a -> b = base * exp(0.09 * (age - 60)) + k / age + 0.1\n"
        "rate b -> c = 0.5 + 0.4 * sin(age) +- 30%\n"
        f"rate c -> (a, b) in hull((age / 50, 0), (0, 1))\n{START}",
        cohort(age=[60.0, 70.5]),
    )
    assert (posed.space.size, posed.space.couplings) == (4, [])
    for point, s in zip(posed.points(5), [-1, -0.3, 0, 0.5, 1], strict=True):
        age, base, k = posed.growing("age", s), posed.parameter("base", point), posed.parameter("k", point)
        assert posed.rate("ab", point, s) == pytest.approx(base * np.exp(0.09 * (age - 60)) + k / age + 0.1)
        assert posed.rate("bc", point, s) == pytest.approx((0.5 + 0.4 * np.sin(age)) * (0.7 + 0.6 * point[2]))
        assert posed.rate("ca", point, s) == pytest.approx(age / 50 * point[3])
        assert posed.rate("cb", point, s) == pytest.approx(1 - point[3])


def test_a_constraint_that_follows_time_leaves_its_rates_whole():
    posed = Posed(
        "rate a -> b in [0, 1]\nrate a -> c in [0, 1]\nconstraint exit(a) <= 1 + time / 10\n"
        f"rate b -> c in [1, 2]\n{START}"
    )
    is_known = (posed.numbers.rates.number == KNOWN).all(axis=0)
    assert [is_known[posed.edge(name)] for name in ("ab", "ac", "bc")] == [True, True, False]


RATES = "rate a -> b = 1\nrate b -> c = 1\n"


def test_the_initial_set_has_coordinates_only_on_request():
    statements = f"{RATES}initial a in [0, 1]\ninitial b in [0.1, 0.2]\ninitial c = 0.3"
    assert (Posed(statements).numbers.initial.number == KNOWN).all()
    posed = Posed(statements, with_initial=True)
    assert (posed.space.size, posed.space.couplings) == (1, [])
    ends = [table_at(posed.numbers.initial, np.array([end]))[0].tolist() for end in (0.0, 1.0)]
    np.testing.assert_allclose(sorted(ends), [[0.5, 0.2, np.nan], [0.6, 0.1, np.nan]])


def test_with_no_initial_line_the_coordinates_cover_all_distributions():
    posed = Posed(RATES, with_initial=True)
    assert posed.space.size == 2
    for point in posed.points():
        assert point.sum() <= 1
        assert table_at(posed.numbers.initial, point)[0] == pytest.approx([*point, 1 - point.sum()])


def test_subjects_with_the_same_observed_start_share_its_coordinates():
    data = cohort(state=["a", "1", "2", "1"])
    posed = Posed(
        f"{RATES}initial observed\nrecode state {{ 1: {{a, b}}, 2: {{b, c}} }}", data, with_initial=True
    )
    assert posed.space.size == 2
    found = np.nan_to_num(table_at(posed.numbers.initial, np.array([0.25, 0.25])))
    expected = [[0, 0, 0], [0.25, 0.75, 0], [0, 0.25, 0.75], [0.25, 0.75, 0]]
    assert found[posed.problem.timeline.initial] == pytest.approx(np.array(expected))


def test_an_initial_rule_has_one_value_of_its_parameter():
    statements = f"{RATES}covariate x\nparam p in [0.1, 0.3]\ninitial a = p * x\ninitial b in [0, 1]"
    posed = Posed(statements, cohort(x=[1, 3, 2]), with_initial=True)
    assert posed.space.size == 1
    point = posed.points()[0]
    first = posed.parameter("p", point) * np.array([1, 3, 2])
    found = table_at(posed.numbers.initial, point)[posed.problem.timeline.initial]
    assert found[:, :2] == pytest.approx(np.column_stack([first, 1 - first]))


def test_an_imprecise_action_has_a_coordinate_for_each_free_chance():
    posed = Posed(f"{RATES}{START}action repair {{ b: Categorical(a: [0.6, 0.9], b: [0, 1]), c: a }}")
    (action,), (numbers,) = posed.problem.actions, posed.numbers.actions
    assert posed.space.size == 1
    assert (numbers.number == KNOWN).tolist() == (action.source != 1).tolist()
    assert table_at(numbers, np.array([1 / 3]))[action.source == 1] == pytest.approx([0.7, 0.3])


HAZARD = "covariate x\nparam base in [0.1, 0.2]\nparam beta in [-0.5, 0.5]\n"


def test_parameters_in_any_formula():
    posed = Posed(
        f"{HAZARD}rate a -> b = base * exp(beta * x)\nrate b -> c = 2 * base\n"
        f"rate c -> a = base * exp(beta * x * time) +- 10%\n{START}",
        cohort(x=[-1, 1]),
    )
    assert posed.space.size == 4
    x = posed.problem.covariates["x"]
    for point, s in zip(posed.points(3), [-1, 0.2, 1], strict=True):
        base, beta = posed.parameter("base", point), posed.parameter("beta", point)
        time, share = posed.growing(TIME, s), point[2 + (x > 0)]
        assert posed.rate("ab", point) == pytest.approx(base * np.exp(beta * x))
        assert posed.rate("bc", point) == pytest.approx(2 * base)
        assert posed.rate("ca", point, s) == pytest.approx(
            base * np.exp(beta * x * time) * (0.9 + 0.2 * share)
        )
    first = posed.problem.timeline.first_regime
    assert x[first].tolist() == [-1, 1]


def test_an_initial_formula_shares_its_parameter_with_the_rates_and_leaves_the_rest_to_an_interval():
    posed = Posed(
        f"{HAZARD}rate a -> b = 1 + beta\nrate b -> c = 1\n"
        "initial a = 0.5 / (1 + exp(-beta * x))\ninitial b in [0, 1]\ninitial c in [0.1, 0.2]",
        cohort(x=[2, -1]),
    )
    for point in posed.points(3):
        first = 0.5 / (1 + np.exp(-(posed.rate("ab", point)[0] - 1) * np.array([2, -1])))
        found = table_at(posed.numbers.initial, point)[posed.problem.timeline.initial]
        assert found[:, 0] == pytest.approx(first)
        assert found.sum(axis=1) == pytest.approx(1)
        assert ((found[:, 2] > 0.1) & (found[:, 2] < 0.2)).all()


def test_subjects_whose_formulas_only_have_the_same_range_keep_their_own_regimes():
    posed = Posed(
        f"{HAZARD}rate a -> b = exp(beta * x) * if(time < 1, 1, 2)\nrate b -> c = 1\n{START}",
        cohort(x=[-1, 1]),
    )
    point = posed.points()[0]
    expected = np.exp(posed.parameter("beta", point) * np.array([-1, 1]))
    assert posed.rate("ab", point)[posed.problem.timeline.first_regime] == pytest.approx(expected)


# Statements, and by hand the chance of being in `a` at 2, for a parameter from -1 to 1.
TIED_BY_FORMULA = {
    "steady": (
        "rate a -> b = exp(k)\nrate a -> c = exp(-k)\ninitial a = 1",
        lambda k: np.exp(-4 * np.cosh(k)),
    ),
    "in time": (
        "rate a -> b = exp(k) * time\nrate a -> c = exp(-k)\ninitial a = 1",
        lambda k: np.exp(-4 * np.cosh(k)),
    ),
    "a range that stands still": (
        "rate a -> b = 0.3 * exp(k * if(time < 1, 1, -1))\nrate b -> c = 1\ninitial a = 1",
        lambda k: np.exp(-0.6 * np.cosh(k)),
    ),
    "the start": (
        "rate a -> b = 0.5 + 0.4 * k\nrate b -> c = 1\ninitial a = exp(k - 1)\ninitial c in [0, 1]",
        lambda k: np.exp(0.2 * k - 2),
    ),
}


@pytest.mark.parametrize("name", TIED_BY_FORMULA)
def test_bounds_through_formulas_hold_the_true_range_and_attain_it(name):
    statements, by_hand = TIED_BY_FORMULA[name]
    text = f"states a, b, c\nparam k in [-1, 1]\n{statements}\nassume constant rates"
    row = icm.compile(text).query("P(a at 2)", tol=0.25)
    values = by_hand(np.linspace(-1, 1, 20001))
    assert row.lower <= values.min() and values.max() <= row.upper
    assert [row.attained_lower, row.attained_upper] == pytest.approx([values.min(), values.max()], abs=1e-5)


def test_a_margin_around_a_parameter_takes_a_share_and_no_coupling():
    statements = f"{HAZARD}rate a -> b = base * exp(x) +- 10%\nrate b -> c = 1\n{START}"
    posed = Posed(statements, cohort(x=list(np.linspace(0, 1, 40))))
    assert (posed.space.is_pooled.tolist(), posed.space.couplings) == ([False, True], [])
    point = posed.points()[0]
    centre = posed.parameter("base", point) * np.exp(posed.problem.covariates["x"])
    assert posed.rate("ab", point) == pytest.approx(centre * (0.9 + 0.2 * point[1]))
