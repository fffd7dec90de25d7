"""The kernels of the Taylor-model sweep, against sums done by hand. The variable d runs from -1 to 1."""

from math import exp, factorial
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

import icthmc_dsl as icm
from icthmc_dsl.engine.polynomial import arithmetic, calls, curves, flow
from icthmc_dsl.engine.polynomial.tables import NORM, NUMBER, REMAINDER, NumberTable, Scratch, monomials_of
from icthmc_dsl.model.formulas.polynomials import Basis
from icthmc_dsl.plan.members.tape import MEMBER_RATE_SET
from icthmc_dsl.plan.tape import NONE

LABEL = 2  # the first that does not stand for itself


def values_of(*coefficients, remainder=0.0):
    values = np.array([*coefficients, remainder, 0.0])
    arithmetic.measure(values)
    return values


def table_of(terms, low, high):
    """One number, whose `terms` give each power of d its polynomial in time."""
    terms = np.array(terms, dtype=float)
    numbers = np.zeros(1, NUMBER).view(np.recarray)
    numbers.end, numbers.degree = len(terms), terms.shape[1] - 1
    numbers.low, numbers.high = low, high
    numbers.step_size = np.abs(terms[:, 0]).sum()
    return NumberTable(
        numbers, np.arange(len(terms)), terms, terms.copy(), np.zeros(LABEL + 1, int), None, None
    )


def crossed(table, order, start, reward=None, discount=0.0):
    """The first state's values after the time from 1 back to 0, where it leaves for the second."""
    sets = np.zeros(1, MEMBER_RATE_SET).view(np.recarray)
    sets.rows, sets.amount, sets.discount = 2, NONE, discount
    sets.reward = NONE if reward is None else 0
    sets.centre = sets.radius = 1.0
    tape = SimpleNamespace(rate_sets=sets, start=[0, 1, 1], target=[1], label=[LABEL], amounts=reward)
    vector = np.array([values_of(value, *[0] * order) for value in start])
    scratch = Scratch(None, np.zeros((3, *vector.shape)), np.zeros(3), np.zeros(order + 3))
    stage = SimpleNamespace(rate_set=0, time=1.0, duration=1.0)
    assert flow.cross(monomials_of(Basis.of(1, order)), tape, table, scratch, vector, stage, 1e-14) == 0
    assert start[1] or vector[1, NORM] == 0
    return vector[0]


def test_a_product_moves_what_passes_the_order_into_the_remainder():
    """(2 + d)(1 + 3d - 4d^2) is 2 + 7d - 5d^2 - 4d^3, and a factor of at most 3 triples the remainder."""
    table, total = table_of([[2], [1]], 1, 3), values_of(0, 0, 0)
    values = values_of(1, 3, -4, remainder=0.5)
    arithmetic.add_times_number(monomials_of(Basis.of(1, 2)), table, total, table.numbers[0], 1.0, values)
    assert total[:REMAINDER].tolist() == [2, 7, -5]
    assert 5.5 < total[REMAINDER] < 5.5 + 1e-12


def test_only_a_vector_far_from_1_is_scaled():
    vector = np.array([values_of(3 * 2.0**-40, 0), values_of(0, 0)])
    assert arithmetic.normalise(vector, 2) == -38
    assert vector[:, 0].tolist() == [0.75, 0] and vector[1, NORM] == 0
    assert arithmetic.normalise(vector, 2) == 0


def test_a_curve_is_rewritten_in_the_time_of_a_step():
    """On the segment from 0 to 4, the step from 3 back to 2 has s = (1 - u) / 2."""
    table = table_of([[1, 2, 4]], 0.75, 7)
    curves.enter_step(table, SimpleNamespace(centre=2.0, radius=2.0), table.numbers[0], 3.0, 1.0)
    assert table.step_curves.tolist() == [[3, -3, 1]]
    assert (table.numbers[0].step_degree, table.numbers[0].step_size) == (2, approx(7))


@pytest.mark.parametrize("order", [1, 3, 5])
def test_a_gap_gives_the_series_of_the_exponential(order):
    """The rate is 1 + d / 4, and the chance of staying exp(-1) exp(-d / 4)."""
    values = crossed(table_of([[1], [0.25]], 0.75, 1.25), order, [1, 0])
    series = [exp(-1) * (-0.25) ** k / factorial(k) for k in range(order + 1)]
    assert values[:REMAINDER] == approx(series, abs=1e-14)
    worst = exp(-0.75) - np.abs(series).sum()
    assert worst <= values[REMAINDER] < 1.5 * worst


def test_a_gap_follows_a_rate_that_moves():
    """The rate 1 + s is the time itself, which adds up to 1/2."""
    values = crossed(table_of([[1, 1]], 0, 2), 1, [1, 0])
    assert abs(values[0] - exp(-0.5)) <= values[REMAINDER] < 1e-11


def test_a_gap_builds_up_a_discounted_total():
    values = crossed(table_of([[2]], 2, 2), 1, [0, 0], reward=[6.0, 0.0], discount=1.0)
    assert abs(values[0] - 2 * (1 - exp(-3))) <= values[REMAINDER] < 1e-11


def test_a_minimum_lies_at_an_end_or_at_the_foot_of_a_parabola():
    """In 1 + 3x + xy + 2y^2 the slope in x is at least 2, and at x = -1 the rest is least at y = 1/4."""
    basis = Basis.of(2, 2)
    terms = {(0, 0): 1.0, (1, 0): 3, (1, 1): 1, (0, 2): 2}
    polynomial = np.array([[terms.get(tuple(powers), 0) for powers in basis.powers.tolist()]])
    (least,), points, (slopes,) = calls.least_values(basis, polynomial)
    assert -2.125 - 1e-12 < least < -2.125
    assert points.tolist() == [[-1, 0.25]] and slopes == approx([2, 0])
    assert polynomial[0] @ calls.monomial_values(basis, points)[0] == -2.125


def test_a_slope_is_bounded_through_its_own_minimum():
    """The slope of d + d^3 is at least 1, though its second term may be 3."""
    (least,), points, (slopes,) = calls.least_values(Basis.of(1, 3), np.array([[0.0, 1, 0, 1]]))
    assert least == approx(-2) and points.tolist() == [[-1]] and slopes == approx([1])


def test_the_best_vertex_comes_with_its_multiplier():
    """Under x + y <= 1/2, the most of 2x + y is at (1, -1/2), and more room would go to y."""
    vertex, multipliers = calls.best_vertices(np.array([[-2.0, -1]]), np.ones((1, 1, 2)), np.array([[0.5]]))
    assert vertex.tolist() == [[1, -0.5]] and multipliers.tolist() == [[1]]


def test_a_sweep_crosses_an_action_and_an_exact_entry():
    """The evidence is p q exp(-q). It is least at q = 1/2, and greatest at q = 1."""
    model = """
        assume constant rates
        states off, on, failed
        rate on -> failed in [0.5, 1.5]
        initial off = 1
        exact failed
        action start { off: Categorical(on: [0.5, 0.8], off: [0.2, 0.5]) }
        do start at 1
        observe state = failed at 2
        query fit = log_evidence(data)
    """
    result = icm.compile(model).run()["fit"]
    assert np.exp([result.lower, result.upper]) == approx([0.25 * exp(-0.5), 0.8 * exp(-1)], rel=3e-6)
    assert result.attaining("upper").actions == {"start": {"off": approx({"on": 0.8, "off": 0.2}, abs=1e-5)}}
