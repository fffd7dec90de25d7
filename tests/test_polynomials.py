"""Taylor models against mpmath, at seeded points of seeded boxes."""

import operator
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.formulas.expression import Operation, Variable, fold
from icthmc_dsl.model.formulas.lookup import Key, LookupTable
from icthmc_dsl.model.formulas.polynomials import Basis, Boxes, Polynomials, apply
from icthmc_dsl.model.parameters.expansion import expand
from icthmc_dsl.model.parameters.numbers import Affine, Formulas

SPAN = Span("test")
TABLE = LookupTable("steps", (Key("x", np.array([-1.0, 0.5, 1.5])),), np.array([0.25, 3.0, -2.0]))
SMOOTH = {
    "negate": operator.neg,
    "exp": mp.exp,
    "log": mp.log,
    "sqrt": mp.sqrt,
    "sin": mp.sin,
    "cos": mp.cos,
    "log1p": mp.log1p,
    "ndtr": mp.ncdf,
    "lgamma": lambda x: mp.loggamma(x) if x > 0 else mp.nan,
    "log_i0": lambda x: mp.log(mp.besseli(0, x)),
}
UNARY = SMOOTH | {"abs": abs, "floor": mp.floor, TABLE: lambda x: mp.mpf(float(TABLE.at(float(x))))}
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}
BINARY = ARITHMETIC | {"min": min, "max": max, "mod": lambda a, b: a - b * mp.floor(a / b)}
TESTS = {"<": operator.lt, ">=": operator.ge, "=": operator.eq, "and": min, "or": max, "not": operator.not_}
MEANINGS = UNARY | BINARY | TESTS | {"if": lambda truth, a, b: a if truth else b}


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(60):
        yield


def formula(item):
    """From nested tuples of an operator and its operands."""
    if isinstance(item, tuple):
        return Operation((item[0],), tuple(map(formula, item[1:])), SPAN)
    return Variable(item) if isinstance(item, str) else Fraction(item)


def exactly(expression, values):
    """NaN where it has no value, or one that would take mpmath long."""

    def operate(name, _span, operands):
        if any(mp.isnan(each) for each in operands[: 1 if name == "if" else None]):
            return mp.nan
        if name not in ("+", "-", "*", "/", "if") and max(map(abs, operands)) > 1e9:
            return mp.nan
        try:
            result = mp.mpmathify(MEANINGS[name](*operands))
        except ZeroDivisionError:
            return mp.nan
        return result if isinstance(result, mp.mpf) and mp.isfinite(result) else mp.nan

    return fold(expression, lambda x: values[x.name] if isinstance(x, Variable) else mp.mpmathify(x), operate)


def expanded(item, centre, radius, order=4, time_degree=0, time=None, **known):
    """`x` and `y` are the box's coordinates, and `z` is a quarter of one that it does not list."""
    centre = np.atleast_2d(centre).astype(float)
    count = len(centre)
    inputs = {
        name: Affine(np.zeros(count), np.full((count, 1), place), np.full((count, 1), factor))
        for name, place, factor in (("x", 7, 1.0), ("y", 2, 1.0), ("z", 4, 0.25))
    }
    known = {name: np.full(count, value, dtype=float) for name, value in known.items()}
    growing = (frozenset("t"), np.full(count, time)) if time is not None else ()
    formulas = Formulas(formula(item), known, inputs, count, *growing)
    boxes = Boxes(np.tile([7, 2], (count, 1)), centre, np.broadcast_to(radius, centre.shape))
    return expand(formulas, np.arange(count), boxes, np.arange(count), Basis.of(2, order), time_degree)


def value_of(models, row, d, s=0.0):
    monomials = [
        mp.fprod(mp.mpf(x) ** int(k) for x, k in zip(d, ks, strict=True)) for ks in models.basis.powers
    ]
    return mp.fsum(
        mp.mpf(s) ** k * mp.fdot(terms.tolist(), monomials)
        for k, terms in enumerate(models.coefficients[row])
    )


def checked(item, centre, radius, order=4, time_degree=0, time=None, **known):
    """The models, which must hold at corners and inner points."""
    models = expanded(item, centre, radius, order, time_degree, time, **known)
    assert np.isfinite(models.coefficients).all() and (models.remainder >= 0).all()
    low, high = models.range()
    random = np.random.default_rng(0)
    centre = np.atleast_2d(centre).astype(float)
    radius = np.broadcast_to(radius, centre.shape)
    for row in np.flatnonzero(np.isfinite(models.remainder)):
        for *d, s, z in [[1.0] * 4, [-1.0] * 4, *random.uniform(-1.5, 1.5, (3, 4)).clip(-1, 1)]:
            values = {n: mp.mpf(repr(float(np.broadcast_to(v, len(centre))[row]))) for n, v in known.items()}
            values |= {n: centre[row, i] + mp.mpf(radius[row, i]) * d[i] for i, n in enumerate("xy")}
            values["z"] = (1 + mp.mpf(z)) / 8
            if time is not None:
                values["t"] = known["t"] + mp.mpf(time) * s
            if not mp.isnan(true := exactly(formula(item), values)):
                assert abs(true - value_of(models, row, d, s)) <= models.remainder[row], (item, values)
                assert low[row] <= true <= high[row]
    return models


def random_formula(random, depth):
    def pick(items):
        return list(items)[random.integers(len(items))]

    def part():
        return random_formula(random, depth - 1)

    if depth == 0 or random.random() < 0.1:
        return pick(["x", "x", "y", "y", "z", "c", "n", 2, -3, 0.5, Fraction(7, 5)])
    if (kind := random.random()) < 0.1:
        test = pick(["<", ">="]), part(), part()
        return "if", pick([test, ("not", test), (pick(["and", "or"]), test, ("<", "x", "y"))]), part(), part()
    return (pick(UNARY), part()) if kind < 0.45 else (pick([*BINARY, *ARITHMETIC]), part(), part())


@pytest.mark.parametrize("seed", range(6))
def test_random_formulas_are_enclosed(seed):
    random = np.random.default_rng(seed)
    bounded = 0
    for _ in range(25):
        centre, radius = random.uniform(-1, 3, (4, 2)), np.array([[0.0], [1e-4], [0.05], [1.0]])
        known = {"c": random.uniform(-1, 2, 4).round(3), "n": random.integers(-3, 6, 4)}
        models = checked(random_formula(random, 3), centre, radius, random.integers(5), **known)
        bounded += np.isfinite(models.remainder).sum()
    assert bounded > 40


@pytest.mark.parametrize("name", SMOOTH)
def test_functions_are_enclosed_at_every_scale(name):
    x = np.array([1e-200, 1e-9, 1e-3, 0.3, 1, 1.46163, 2, 7.7, 35, 600, 1e6])
    x = np.concatenate([x, -x])
    for share in (0.0, 1e-3, 0.7):
        checked((name, "x"), np.column_stack([x, x]), share * np.abs(x)[:, None], order=3)


@pytest.mark.parametrize("order", [0, 1, 2, 4])
@pytest.mark.parametrize(
    "item",
    [
        *((name, ("*", "x", "y")) for name in SMOOTH if name != "negate"),
        ("/", "x", ("+", "x", "y")),
        ("^", "x", "y"),
        ("^", "c", "x"),
        ("^", "x", "c"),
        ("^", "x", Fraction(-7, 3)),
        ("^", ("negate", "x"), ("-", "n", 8)),
        ("max", ("exp", "x"), "y"),
        ("mod", ("exp", "x"), "y"),
    ],
    ids=str,
)
def test_halving_a_box_shrinks_the_remainder_by_the_order_and_one(item, order):
    wide, narrow = checked(item, [[0.8, 1.3]] * 2, [[0.02], [0.01]], order, c=2.7, n=5).remainder
    assert np.log2(wide / narrow) == pytest.approx(order + 1, abs=0.25)


def test_time_converges_at_its_own_degree():
    item = "*", ("exp", ("*", "x", "t")), ("+", 2, ("sin", "t"))
    wide, narrow = (checked(item, [0.5, 0], 1e-6, 2, 5, time, t=3.0).remainder[0] for time in (0.1, 0.05))
    assert np.log2(wide / narrow) == pytest.approx(6, abs=0.3)
    assert checked(item, [0.5, 0], 0.1, 2, 0, 0.5, t=3.0).remainder < 10


@pytest.mark.parametrize(
    ("part", "line"),
    [
        (("if", ("<", "t", 3), "t", 9), [2.5, 0.5]),
        (("floor", "t"), [2, 0]),
        (("mod", "t", 1), [0.5, 0.5]),
        (("abs", ("-", "t", 3)), [0.5, -0.5]),
        (("min", "t", 3), [2.5, 0.5]),
        (("max", 3, "t"), [3, 0]),
        ((TABLE, ("-", "t", 1.5)), [3, 0]),
    ],
)
def test_a_switch_at_the_end_of_a_segment_keeps_the_branch_of_its_centre(part, line):
    models = expanded(("*", part, "x"), [1, 0], 0.0, 1, 1, 0.5, t=2.5)
    assert models.coefficients[0, :, 0] == pytest.approx(line)
    assert models.remainder < 1e-13


def test_known_ties_are_exact_and_unused_branches_may_have_no_value():
    tie = "if", (">=", ("*", "c", 3), Fraction(9, 10)), "x", 5
    assert np.allclose(expanded(tie, [1, 0], 0.0, c=0.3).range(), 1)
    assert np.allclose(expanded(("if", ("<", 1, 2), 3, 4), [1, 0], 0.0).range(), 3)
    guarded = (
        "if",
        ("=", "c", 0),
        ("if", ("<", "c", 1), "x", ("log", 0)),
        ("*", ("floor", ("/", 1, "c")), "x"),
    )
    assert np.allclose(expanded(guarded, [[2, 0]] * 2, 0.0, c=[0, 0.3]).range(), [2, 6])


@pytest.mark.parametrize(
    "item",
    [
        ("*", "c", ("/", 1, "y")),
        ("^", "c", "x"),
        ("*", ("-", Fraction(3, 10), ("*", "n", Fraction(1, 10))), ("exp", "x")),
        ("sqrt", ("*", "c", "x")),
        ("max", 0, ("negate", "x")),
    ],
)
def test_zero_stays_exact(item):
    models = expanded(item, [1, 0], 0.5, c=0, n=3)
    assert not models.coefficients.any() and not models.remainder.any()


def test_tiny_numbers_keep_their_digits_and_underflow_is_counted():
    models = checked(("*", ("exp", ("*", -600, "x")), "y"), [1, 1e-20], [1e-6, 1e-26])
    assert models.remainder < 1e-11 * models.coefficients[0, 0, 0]
    assert checked(("*", "x", "y"), [1e-200, 1e-200], 0.0).remainder > 0


def test_the_plain_range_serves_where_no_series_does():
    logistic = "/", 1, ("+", 1, ("exp", ("*", 30, "x")))
    for item in (logistic, ("sqrt", "y"), ("^", "y", ("+", "y", 1)), ("sin", ("/", 1, "x"))):
        assert checked(item, [0, 0.5], [1, 0.5]).remainder < 1.001
    for item in (("/", 1, "x"), ("log", "y"), ("exp", ("*", 1000, "x"))):
        assert checked(item, [0, 0.5], [1, 0.5]).remainder == np.inf
    assert np.allclose(expanded(("^", "x", "n"), [0, 0], 1.0, n=0).range(), 1)


def test_arithmetic_with_floats_and_sums():
    x = expanded("x", [[1, 0], [2, 0], [3, 0]], 0.01)
    weights = np.array([0.1, -7.0, 0.0])
    total = (
        (weights * x / 3 - 1 / x + (2 - apply("^", x, 2))).sums(np.array([2, 0, 2]), 4).take(np.array([2, 1]))
    )
    for d in (-1.0, 0.3, 1.0):
        points = [k + mp.mpf(0.01) * d for k in (1, 2, 3)]
        true = sum(weights[k] * points[k] / 3 - 1 / points[k] + 2 - points[k] ** 2 for k in (0, 2))
        assert abs(true - value_of(total, 0, [d, 0])) <= total.remainder[0] < 1e-9
    assert total.remainder[1] == 0
    unbounded = Polynomials.between(x.basis, np.array([-np.inf, 0, 1]), np.array([np.inf, np.inf, 1]))
    assert (unbounded * x - unbounded).remainder[:2].tolist() == [np.inf] * 2


def test_a_large_batch_agrees_with_its_rows():
    centre = np.random.default_rng(1).uniform(1, 2, (20_000, 2))
    item = "/", ("exp", "x"), "y"
    whole, last = expanded(item, centre, 0.01), expanded(item, centre[-3:], 0.01)
    assert np.allclose(whole.coefficients[-3:], last.coefficients, rtol=1e-13, atol=0)
    assert len(expanded(item, centre[:0], 0.01)) == 0
