import numpy as np
import pytest
from scipy import linalg, stats

import icthmc_dsl as icm
from icthmc_dsl.cli import main
from icthmc_dsl.simulation.member import central_member

N = 20_000
CHAIN = "states a, b\nrate a -> b = 1\ninitial a = 1\n"


def assert_share(hits, expected):
    assert stats.binomtest(int(np.sum(hits)), len(hits), expected).pvalue > 1e-4


def three_states(fast):
    text = (
        f"states a, b, c\nrate a -> b = {fast}\nrate b -> a = {2 * fast}\nrate b -> c = 0.6\ninitial a = 1\n"
    )
    return text, np.array([[-fast, fast, 0], [2 * fast, -2 * fast - 0.6, 0.6], [0, 0, 0]])


@pytest.mark.parametrize("fast", [1, 1e7])
def test_pairs_of_states_follow_the_matrix_exponential(fast):
    text, rates = three_states(fast)
    states = icm.compile(text).simulate(N, [1, 2.5])["state"].reshape(N, 2)
    joint = linalg.expm(rates)[0, :, None] * linalg.expm(1.5 * rates)
    for (i, j), chance in np.ndenumerate(joint):
        assert_share((states[:, 0] == "abc"[i]) & (states[:, 1] == "abc"[j]), max(chance, 0))


@pytest.mark.parametrize("fast", [1, 1e7])
def test_exact_entries_come_at_their_true_times(fast):
    text, rates = three_states(fast)
    table = icm.compile(text + "exact c\noutput y { else: Normal(0, 1) }").simulate(N, "0..10 step 5")
    entries = table["time"][table["state"] == "c"]
    assert len(set(table["subject"][table["state"] == "c"])) == len(entries)
    for time in (0.3, 2, 6.5, 10):
        assert_share(np.arange(N) < (entries <= time).sum(), linalg.expm(time * rates)[0, 2])


@pytest.mark.parametrize(
    ("family", "cdf"),
    [
        ("Normal(1, 2)", stats.norm(1, 2).cdf),
        ("LogNormal(1, 0.5)", stats.lognorm(0.5, scale=np.e).cdf),
        ("Exponential(3)", stats.expon(scale=1 / 3).cdf),
        ("Gamma(2, 3)", stats.gamma(2, scale=1 / 3).cdf),
        ("Weibull(2, 3)", stats.weibull_min(2, scale=3).cdf),
        ("Beta(2, 3)", stats.beta(2, 3).cdf),
        ("Uniform(2, 3)", stats.uniform(2, 1).cdf),
        ("StudentT(3, 1, 2)", stats.t(3, 1, 2).cdf),
        ("Poisson(2)", stats.poisson(2).cdf),
        ("Binomial(5, 0.3)", stats.binom(5, 0.3).cdf),
        ("Bernoulli(0.3)", stats.bernoulli(0.3).cdf),
        ("NegativeBinomial(2.5, 0.4)", stats.nbinom(2.5, 0.4).cdf),
        ("Categorical(1: 0.2, 2: 0.8)", lambda y: 0.2 * (y >= 1) + 0.8 * (y >= 2)),
        ("Mixture(0.3: Constant(0), 0.7: Exponential(1))", lambda y: 1 - 0.7 * np.exp(-y)),
        ("VonMises(4 * pi, 2)", stats.vonmises(2).cdf),
        ("Density(y: 1 / pi / sqrt(y * (1 - y)), 0, 1)", stats.beta(0.5, 0.5).cdf),
        (
            "Density(y: 0.5 * exp(-y) + 0.5e6 * max(0, 1 - 1e6 * abs(y - 50.3)), 0, infinity)",
            lambda y: stats.expon.cdf(y) / 2 + stats.triang(0.5, 50.3 - 1e-6, 2e-6).cdf(y) / 2,
        ),
        ("Density(y: 2 * y, 0, 1)", lambda y: y**2),
        ("Density(y: 1 / y^2, 1, infinity)", lambda y: 1 - 1 / y),
    ],
)
def test_readings_follow_their_family(family, cdf):
    draws = icm.compile(CHAIN + f"output v {{ else: {family} }}").simulate(N, [0])["v"]
    for point in np.quantile(draws, [0.1, 0.5, 0.9], method="lower"):
        assert_share(draws <= point, cdf(point))


def test_vectors_have_their_covariance():
    text = CHAIN + "output (x, y) { else: MultivariateNormal([1, 2], [[1, 0.6], [0.6, 2]]) }"
    table = icm.compile(text).simulate(N, [0])
    assert_share(table["x"] - 2 * table["y"] < -1, stats.norm(-3, np.sqrt(1 - 2.4 + 8)).cdf(-1))


def test_covariates_reach_rates_and_outputs():
    model = icm.compile(
        "states q[0..1]\ncovariate dose\nrate q[0] -> q[1] = dose +- 50%\ninitial q[0] = 1\n"
        "output y { q[i]: Normal(10 * i + dose, 0.01) for i in 0..1 }"
    )
    table = model.simulate(N, [1], covariates={"dose": [0.5, 2]}, hidden=True)
    has_moved = table["true_state"] == "q[1]"
    assert table["y"] == pytest.approx(10 * has_moved + table["dose"], abs=0.1)
    for dose in (0.5, 2):
        assert_share(has_moved[table["dose"] == dose], 1 - np.exp(-dose))
    with pytest.raises(ValueError, match="--covariate dose="):
        model.simulate(1, [0])


def test_the_member_keeps_ties_polytopes_and_estimates():
    model = icm.compile(
        "states a, b, c\nparam k in [1, 3]\nrate a -> b = k\nrate b -> a = 2 * k\n"
        "rate a -> c in [0, 4]\nconstraint rate(a -> c) + rate(b -> a) <= 3\n"
        "rate c -> (a, b) in hull((1, 0), (0, 2))\nrate b -> c = 0.2 in [0.1, 0.9]\n"
        "initial a in [0.9, 1]\ninitial b in [0, 0.5]"
    )
    member, _ = central_member(model._specification, {}, np.zeros(1), np.zeros(1))
    q = np.zeros((3, 3))
    q[member.rates.source, member.rates.target] = member.rates.lower[0]
    assert 1 < q[0, 1] < 3 and q[1, 0] == pytest.approx(2 * q[0, 1])
    assert q[0, 2] > 0 and q[0, 2] + q[1, 0] <= 3
    assert (q[2, 0], q[2, 1], q[1, 2]) == (0.5, 1, 0.2)
    assert member.initial.target.tolist() == [0, 1]
    assert member.initial.lower[0] == pytest.approx([0.95, 0.05])


def test_matrices_give_their_midpoints():
    model = icm.from_matrices([[0, 1], [0, 0]], [[0, 3], [0, 0]], source="initial s0 = 1")
    assert_share(model.simulate(N, [0.5])["state"] == "s0", np.exp(-1))


def test_the_printed_table_reads_back_as_the_columns_do(tmp_path, capsys):
    path = tmp_path / "model.icm"
    path.write_text(
        'states a, "b, c", d\nrate a -> "b, c" in [1, 2]\nrate "b, c" -> d = 1\nexact d\nstart first\n'
        "columns subject: id, time: years, grade: state\nrecode grade { 1: low, 2: high }\n"
        "output grade { a: Categorical(low: 0.9, high: 0.1), else: Constant(high) }\n"
        'output test { else: Categorical("+": 0.5, "-ve": 0.5) }\n'
        "columns state: status\nquery fit = log_evidence(data)\ninitial a = 1"
    )
    assert main(["simulate", str(path), "--subjects", "9", "--times", "2..4", "--seed", "3", "--hidden"]) == 0
    printed = capsys.readouterr()
    assert printed.out.startswith("id,years,state,test,status,true_state\n1,2,") and "= 1.5" in printed.err
    (tmp_path / "drawn.csv").write_text(printed.out)
    model = icm.load(path)
    results = model.run(tmp_path / "drawn.csv")
    assert results.count("ok") == 9
    assert results.to_csv() == model.run(model.simulate(9, [2, 3, 4], seed=3)).to_csv()
    assert results.to_csv() != model.run(model.simulate(9, [2, 3, 4], seed=4)).to_csv()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--times 5..1", "upwards"),
        ("--times 1,1", "later"),
        ("--times soon", "cannot read"),
        ("--times=-1..1", "before the model's start"),
        ("--times 0..1e99", "limit"),
        ("--times 1 --subjects 0", "at least 1"),
        ("--times 1 --seed -1", "at least 0"),
        ("--times 1 --covariate age=3", "no covariate"),
    ],
)
def test_wrong_arguments_name_their_cause(arguments, cause, tmp_path, capsys):
    (tmp_path / "model.icm").write_text(CHAIN)
    with pytest.raises(SystemExit, match="2"):
        main(["simulate", str(tmp_path / "model.icm"), *arguments.split()])
    assert cause in capsys.readouterr().err
