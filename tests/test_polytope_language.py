"""Constraints, parameters, hulls and covariates on rates, from text to rows."""

import itertools
import random
import subprocess
import sys
from fractions import Fraction
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.optimize import linprog

import icthmc_dsl as icm
from icthmc_dsl.analysis import analyse, examine
from icthmc_dsl.analysis.rates import normalisation
from icthmc_dsl.model.parameters.joint.links import components

STATES = "states a, b, c, d\n"
BOX = "rate a -> b in [1, 2]\nrate a -> c in [1, 2]\n"


def chain(text):
    return analyse(STATES + text).chain


def ends(rows):
    edges = zip(rows.source, rows.target, rows.lower, rows.upper, strict=True)
    return {"abcd"[x] + "abcd"[y]: (low, high) for x, y, low, high in edges}


def least(rows, cost):
    """The least of cost . rates, where an edge's cost goes by its target."""
    prices, point = (
        np.asarray(cost)[rows.target],
        np.where(np.asarray(cost)[rows.target] > 0, rows.lower, rows.upper),
    )
    for block in rows.blocks:
        polytope, edges = block.polytope, list(block.edges)
        vertex = polytope.first_vertex()
        while downhill := [
            k for k, m in enumerate(vertex.moves) if sum(prices[edges[i]] * x for i, x in m) < -1e-12
        ]:
            vertex = polytope.follow(vertex, downhill[0])
        point[edges] = vertex.point
    return prices @ point


def bounds(text):
    columns = icm.compile(STATES + text).run(progress=False).columns
    return np.array([columns["lower"], columns["upper"]])


def spellings(rng, unit="1"):
    """One parallelogram for the row of `a`, which is a box if `shear` is 0."""
    x, y = (sorted(rng.sample(range(1, 20), 2)) for _ in range(2))
    shear, k = rng.choice([0, 1, 2]), f"({unit} / 10)"
    vertices = ", ".join(f"({u} * {k}, {v + shear * u} * {k})" for u, v in itertools.product(x, y))
    b, c = "rate(a -> b)", "rate(a -> c)"
    ways = [
        f"rate a -> (b, c) in hull({vertices})",
        f"constraint {x[0]} <= {b} / {k} <= {x[1]}\n"
        f"constraint {y[0]} * {k} <= {c} - {shear} * {b} <= {y[1]} * {k}",
        f"param u in {x}\nparam v in {y}\nrate a -> b = u * {k}\nrate a -> c = (v + {shear} * u) * {k}",
    ]
    if not shear:
        ways.append(
            "\n".join(
                f"rate a -> {s} in [{e[0]} * {k}, {e[1]} * {k}]" for s, e in zip("bc", (x, y), strict=True)
            )
        )
    rest = f"""
        rate b -> (a, d) in hull((3 * {k}, 9 * {k}), (8 * {k}, {k}))
        rate c -> a in [{k}, {rng.randint(2, 20)} * {k}]
        initial (a, b) in hull((1, 0), (0.5, 0.5))
        observe state in {{a, c, d}} at 1 / {unit}
        query p = P(s at t / {unit}) for s in states, t in {{0.5, 2}}"""
    return [way + rest for way in ways]


@pytest.mark.parametrize("seed", range(8))
def test_every_spelling_of_a_set_gives_the_same_bounds(seed):
    first, *others = map(bounds, spellings(random.Random(seed)))
    assert (first[1] - first[0]).max() > 0.01
    for other in others:
        assert other == pytest.approx(first, abs=1e-6)


@pytest.mark.parametrize(("seed", "unit"), list(itertools.product(range(2), ["1e-9", "1e7"])))
def test_the_unit_of_time_changes_nothing(seed, unit):
    expected = bounds(spellings(random.Random(seed))[0])
    for text in spellings(random.Random(seed), unit):
        assert bounds(text) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_rows_are_the_projections_that_a_linear_programme_finds(seed):
    rng = np.random.default_rng(seed)
    edges = [(0, 1), (0, 2), (0, 3), (1, 0), (1, 2), (2, 0), (2, 3)]
    names = [f"rate({'abcd'[x]} -> {'abcd'[y]})" for x, y in edges] + ["p", "q"]
    lines, limits = ["param p in [1, 2]", "param q in [1, 3]"], []
    for unit, name in zip(np.eye(9), names[:-2], strict=False):
        low, (p, q) = rng.integers(3), rng.integers(2, size=2) * (rng.random() < 0.5)
        width, centre = rng.integers(3), f"{low} + {p} * p + q * {q}"
        lines.append(f"rate {name[5:-1]} in [{centre}, {centre} + {width}]")
        form = unit - np.append(np.zeros(7), [p, q])
        limits += [(form, low + width), (-form, -low)]
    for _ in range(rng.integers(4)):
        form, most = rng.integers(-2, 3, 9) * (rng.random(9) < 0.3), rng.integers(8)
        lines.append(f"constraint {' + '.join(map('{} * {}'.format, form, names))} <= {most}")
        limits.append((form, most))

    def solve(cost):
        return linprog(cost, *zip(*limits, strict=True), bounds=[(0, None)] * 7 + [(1, 2), (1, 3)])

    analysis = examine(STATES + "\n".join(lines))
    assert ("empty-row" in [d.code for d in analysis.diagnostics]) == (not solve(np.zeros(9)).success)
    for cost in rng.normal(size=(3, 4)) if solve(np.zeros(9)).success else ():
        rows = [solve([cost[y] * (x == row) for x, y in edges] + [0, 0]).fun for row in range(3)]
        assert least(analysis.specification.chain.rates, cost) == pytest.approx(sum(rows))


@pytest.mark.parametrize(
    ("text", "minimisers"),
    [
        (BOX + "constraint 2 * rate(a -> b) <= 3", []),
        (BOX + "constraint exit(a) = 2", []),
        (BOX + "rate a -> d = 1\nconstraint 7 <= 2 * exit(a) <= 9", ["greedy"]),
        (BOX + "rate a -> d in [0, 1]\nconstraint rate(a -> b) <= rate(a -> c)", ["exact pivots"]),
        ("rate a -> (b, c, d) in hull((1, 0, 2), (0, 1, 2))", ["listed vertices"]),
        ("param p in [1, 2]\nrate a -> b = p\nrate a -> c = 2 - p", ["listed vertices"]),
        ("param p[1..2] in [1, 2]\nrate a -> b = p[1]\nrate a -> c = p[2] +- 10%", []),
    ],
)
def test_each_block_gets_the_cheapest_form(text, minimisers):
    blocks = chain(text).rates.blocks
    assert [(block.polytope.minimiser, len(block.edges)) for block in blocks] == [(m, 2) for m in minimisers]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "rate a -> b = 0.1\nrate a -> c = 0.2\nconstraint exit(a) + rate(a -> d) = 0.3",
            {"ab": (0.1, 0.1), "ac": (0.2, 0.2)},
        ),
        ("param p in [1, 3]\nrate a -> b = 0.3 - 0.1 * p", {"ab": (0, 0.2)}),
        ("param p in [1, 3]\nrate a -> b = 3 * p - 2 * p", {"ab": (1, 3)}),
        ("param p in hull(3, 1, 2)\nconstraint p <= 2\nrate a -> b = p +- 50%", {"ab": (0.5, 3)}),
        ("param p in hull(3, 1, 2)\nrate a -> b = p", {"ab": (1, 3)}),
        ("constraint (rate(a -> b) + 1)^2 - rate(a -> b)^2 <= 5", {"ab": (0, 2)}),
        ("constraint (rate(a -> b) + i)^2 / i <= rate(a -> b)^2 / i + 8 for i in 1..2", {"ab": (0, 3)}),
        (
            "constraint sum(rate(a -> s) for s in {b, c}) <= sum(i for i in 1..3)",
            {"ab": (0, 6), "ac": (0, 6)},
        ),
        (
            "rate a -> (c, b) in hull((i, 4 - i) for i in 0..4)\nconstraint rate(a -> b) <= 1",
            {"ab": (0, 1), "ac": (3, 4)},
        ),
        ("rate a -> (c, b) in hull((1, 5), (2, 7))", {"ab": (5, 7), "ac": (1, 2)}),
    ],
)
def test_ends_are_exact(text, expected):
    assert ends(chain(text).rates) == expected


@pytest.mark.parametrize(
    ("text", "cost", "expected"),
    [
        ("constraint initial(a) >= 0.5", [0, 0, 0, -1], -0.5),
        ("initial a in [0, 1]\nconstraint initial(b) <= initial(a)", [1, 0, -9, -9], 0.5),
        ("param p in [0.2, 0.3]\ninitial a = p\ninitial b = 1 - p", [0, 1, 0, 0], 0.7),
        ("initial (a, b, c) in hull((0.3333333, 0.3333333, 0.3333333), (1, 0, 0))", [1, 0, 0, 0], 1 / 3),
    ],
)
def test_initial_sets(text, cost, expected):
    assert least(chain(text).initial, cost) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (BOX + "constraint exit(a) <= 9\nconstraint rate(a -> b) >= 3", "empty-row", "lines 2 and 5"),
        ("rate a -> b = 1\nconstraint exit(a) <= 0.5", "empty-row", "lines 2 and 3"),
        ("constraint exit(a) >= 1", "empty-row", "line 2"),
        ("param p in [-2, -1]\nconstraint p >= 0", "empty-row", "lines 2 and 3"),
        ("constraint initial(a) >= 0.6\nconstraint initial(b) >= initial(a)", "empty-initial-set", "2 and 3"),
        ("constraint rate(a -> b) >= rate(a -> c)", "unbounded-row", "a -> b"),
        ("param p in [1, 2]\nrate a -> b = 1.5 - p", "negative-rate", "-0.5"),
        ("param p in [1, 2]\nrate a -> b in [p, 1.5]", "reversed-interval", "a -> b"),
        ("param p in [1, 1e300]\nrate a -> b = 1e300 * p", "out-of-range", "range"),
        ("rate a -> (b, c) in hull((1, -1))", "negative-rate", "a -> c"),
        ("rate a -> (b, c) in hull((1, 1), (1, 2, 3))", "wrong-point", "2 numbers"),
        ("rate a -> b in hull(i for i in 1..0)", "empty-hull", "no points"),
        ("rate a -> (b, b) in hull((1, 2))", "stated-twice", "a -> b"),
        (BOX + "constraint (rate(a -> b) + rate(a -> c) + 1)^1000 <= 1", "not-linear", "limit"),
        (BOX + "constraint (rate(a -> b) + rate(a -> c))^2 <= 9", "not-linear", "linear"),
        (BOX + "constraint exit(a) + 0 * rate(a -> e) <= 3", "unknown-name", "`e`"),
        (BOX + "constraint rate(a -> b) / rate(a -> c) <= 1", "not-linear", "linear"),
        ("param p in [1, 2]\nconstraint rate(a -> b) <= exp(p)", "not-linear", "linear"),
        (BOX + "constraint exit(a) < 3", "strict-constraint", "`<`"),
        (BOX + "constraint exit(a) <= initial(a)", "mixed-constraint", "both"),
        ("constraint 1 <= 2", "nothing-constrained", "no rate"),
        ("rate a -> b = rate(b -> a)", "only-in-constraints", "rate("),
        ("param p in [1, 2]\nparam q = p", "wrong-form", "constraint"),
        ("param p in [1, 2]\nparam p in [1, 2]\nrate a -> b = p", "duplicate-name", "`p`"),
        ("param p in [1, 2]\nrate a -> b = p\nrate b -> a = p", "tied-rows", "`a` and `b`"),
        (
            "states q[0..999]\nparam p in [1, 2]\nconstraint rate(q[i] -> a) <= p for i in 0..999",
            "too-much-tied",
            "200",
        ),
        ("covariate x\nparam k = x", "misplaced-covariate", "`x`"),
        ("covariate x\nrate a -> b = 1 for i in 1..x", "misplaced-covariate", "`x`"),
    ],
)
def test_one_mistake_gives_one_message(text, code, words):
    (found,) = examine(STATES + text).diagnostics
    assert found.code == code
    assert words in found.message


def test_the_term_that_does_not_cancel_is_marked():
    line = "constraint exit(a)^2 + 3 * rate(a -> b) * rate(a -> c) <= exit(a) * exit(a)"
    (found,) = examine(STATES + BOX + line).diagnostics
    assert line[found.column - 1 : found.span.end - 1] == "3 * rate(a -> b) * rate(a -> c)"


def test_a_fixed_rate_ties_nothing():
    assert not examine(STATES + BOX + "rate b -> a = 3\nconstraint exit(a) <= exit(b)").diagnostics


def test_blocks_that_are_alike_share_a_polytope():
    rates = analyse("""
        states q[0..500], x, y, z
        rate q[i] -> (x, y) in hull((1, 0), (0, min(i, 2))) for i in 1..250
        rate q[i] -> s in [1, 2] for i in 251..500, s in {x, y, z}
        constraint exit(q[i]) <= 4 + min(i - 251, 1) for i in 251..500""").chain.rates
    assert len(rates.blocks) == 500
    assert len({id(block.polytope) for block in rates.blocks}) == 4
    assert all(len(set(rates.source[list(block.edges)])) == 1 for block in rates.blocks)


def test_the_joint_set_keeps_ties_and_estimates():
    joint = chain(
        "param p = 1.5 in [1, 2]\nrate a -> b = p\nrate b -> a = 3 - p\nrate c -> d = 1 +- 10%"
    ).joint
    tied, alone = components(joint, np.ones(joint.size, dtype=bool))
    assert [part.region.system.ranges for part in (tied, alone)] == [
        ((1, 2),),
        ((Fraction(9, 10), Fraction(11, 10)),),
    ]
    assert [(joint.name(u), form.terms, form.constant) for u, form in tied.forms.items()] == [
        ("p", ((0, 1),), 0),
        ("rate(a -> b)", ((0, 1),), 0),
        ("rate(b -> a)", ((0, -1),), 3),
    ]
    assert [e.constant for part in (tied, alone) for e in part.estimates.values()] == [Fraction(3, 2), 1]


VARYING = """
    param base in [1, 2]
    rate a -> b = base * exp(0.3 * age)
    rate a -> d in [0.1, 0.2 + sex]
    rate a -> c = sex * (2 - base)
    rate b -> (d, a) in hull((1, sex), (age, 0))
    rate b -> c = age +- 10%
    rate c -> s in [0, 1] for s in {a, b}
    constraint exit(c) <= age
    rate d -> (a, b) in hull((1, 0), (0, 1))
    rate d -> c = 0.3 - 0.1 * age
    initial s in [0.1, 0.9] for s in {a, b}"""


def test_a_regime_is_the_model_with_its_covariates_as_constants():
    varying = chain("covariate age, sex" + VARYING)
    age, sex = np.array([0, 1.5, 3, 1.5, 1.5]), np.array([0, 1, 1, 1, 0])
    regimes, regime, _ = varying.regimes({"age": age, "sex": sex})
    assert (varying.rate_covariates, len(regimes)) == (("age", "sex"), 4)
    for x, y, number in zip(age, sex, regime, strict=True):
        fixed = chain(f"const age = {x}\nconst sex = {y}" + VARYING).rates
        for cost in np.random.default_rng(0).normal(size=(10, 4)):
            assert least(regimes[number], cost) == pytest.approx(least(fixed, cost))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("rate a -> b = 2.5 - x", "negative-rate"),
        ("rate a -> b in [x, 2.5]", "reversed-interval"),
        ("rate a -> b = exp(300 * x)", "out-of-range"),
        ("param p in [1, 2]\nrate a -> b = 4.5 - p * x", "negative-rate"),
        ("rate a -> b in [0, 2.5]\nconstraint exit(a) >= x", "empty-row"),
    ],
)
def test_a_bad_regime_names_the_rate_and_the_covariates(text, code):
    with pytest.raises(icm.ModelError) as caught:
        chain("covariate x\n" + text).regimes({"x": np.array([1.0, 3.0, 2.0])})
    (found,) = caught.value.diagnostics
    assert found.code == code
    assert "when x = 3" in found.message
    assert "a -> b" in found.message or "`a`" in found.message


@pytest.mark.parametrize(
    ("lines", "loaded"),
    [
        ("rate b -> (a, c) in hull((1, 2), (2, 1))\ninitial s in [0.4, 0.6] for s in {a, b}", ""),
        ("constraint exit(a) <= 3", "sympy"),
        ("param p in [1, 2]\nrate b -> a = 2 * p", "sympy"),
    ],
)
def test_only_constraints_and_parameters_load_sympy(lines, loaded):
    text = STATES + BOX + lines
    script = (
        f"import sys; from icthmc_dsl.analysis import analyse; analyse({text!r});"
        "print(*{'numba', 'sympy', 'cvxpy', 'scipy'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == loaded


def test_a_looped_constraint_is_normalised_once(monkeypatch):
    normal_form = Mock(wraps=normalisation.normal_form)
    monkeypatch.setattr(normalisation, "normal_form", normal_form)
    rates = analyse("""
        states q[0..1000]
        constraint i * (rate(q[i] -> q[0]) - 1) <= 1 - i for i in 1..1000""").chain.rates
    assert normal_form.call_count == 1
    assert rates.upper.tolist() == [1 / i for i in range(1, 1001)]


def test_a_linear_constraint_may_have_any_number_of_terms_and_known_factors():
    total = " + ".join(f"rate(q[0] -> q[{k}])" for k in range(1, 251))
    rates = analyse(f"""
        states q[0..250]
        rate q[0] -> q[k] = 1 for k in 2..250
        constraint {"i * " * 30}({total}) <= 256 * 2^30 for i in 2..2""").chain.rates
    assert rates.upper[rates.target == 1] == 7
