import json
from fractions import Fraction

import numpy as np
import pytest

import icthmc_dsl as icm
from icthmc_dsl.cli import main
from icthmc_dsl.report.rounding import rounded_text
from icthmc_dsl.report.spooled import SpooledResults

MODEL = """
states a, b
rate a -> b in [0.1, 0.3]
initial a = 1
output y { a: Normal(0, 1), b: Normal(2, 1) }
query still_a = P(a at t | no data) for t in {1.2345}
"""


@pytest.mark.parametrize(
    ("value", "down", "up"),
    [
        (0.12345, "0.123", "0.124"),
        (0.5, "0.500", "0.500"),
        (-0.99999, "-1.00", "-0.999"),
        (12345.0, "12300", "12400"),
        (1.2345e-9, "1.23e-9", "1.24e-9"),
        (-0.0, "0", "0"),
        (np.inf, "inf", "inf"),
        (np.nan, "", ""),
    ],
)
def test_each_column_rounds_its_own_way(value, down, up):
    assert {rounded_text(value, 3, name) for name in ("lower", "ci_lower", "attained_upper")} == {down}
    assert {rounded_text(value, 3, name) for name in ("upper", "ci_upper", "attained_lower")} == {up}


def test_rounded_bounds_enclose_the_value():
    random = np.random.default_rng(0)
    for value in (random.normal(size=300) * 10.0 ** random.integers(-12, 12, 300)).tolist():
        low, high = (Fraction(rounded_text(value, 4, end)) for end in ("lower", "upper"))
        assert low <= value <= high and high - low <= abs(value) / 1000


def test_the_formats_hold_the_closed_form():
    results = icm.compile(MODEL).run()  # exp(-0.37035) = 0.69049 and exp(-0.12345) = 0.88387
    assert results.to_markdown(3).splitlines() == [
        "| query | t | lower | upper | status |",
        "| :-- | --: | --: | --: | :-- |",
        "| still_a | 1.2345 | 0.690 | 0.884 | ok |",
    ]
    assert r"still\_a & $1.2345$ & $0.690$ & $0.884$ & ok \\" in results.to_latex(3)
    assert (
        results["still_a"].to_csv(2) == "subject,query,t,lower,upper,status\n,still_a,1.2345,0.69,0.89,ok\n"
    )
    assert "error" not in json.loads(results.to_json(2))[0] and "error" in results.to_latex()
    with pytest.raises(ValueError, match="from 1 to 15"):
        results.to_table(0)


def test_users_text_is_escaped_and_streams_alike():
    model = icm.compile(MODEL)
    data = {"subject": ["[a]|$_b_ <i>", "\\input{x}%--&"], "time": [1, 1], "y": [0, 1]}
    results = model.run(data)
    assert r"| \[a\]\|\$\_b\_ \<i\> |" in results.to_markdown()
    assert r"\textbackslash{}input\{x\}\%-{}-\& & " in results.to_latex()
    assert "\n{[}a{]}\\textbar{}" in results.to_latex()
    spooled = SpooledResults(model.run({key: [own[k]] for key, own in data.items()}) for k in (0, 1))
    for method in ("to_markdown", "to_latex", "to_csv", "to_json"):
        for digits in (None, 2):
            assert "".join(getattr(spooled, method)(digits)) == getattr(results, method)(digits)


@pytest.mark.parametrize("command", ["run", "fit"])
@pytest.mark.parametrize(("name", "opening"), [("t.md", "| "), ("t.tex", "\\begin{tabular}")])
def test_the_ending_chooses_the_format(command, name, opening, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.csv").write_text("subject,time,state\n1,1,a\n2,1,b\n3,1,a\n")
    (tmp_path / "m.icm").write_text(
        'states a, b\nrate a -> b = fit(1)\ninitial a = 1\ndata "d.csv"\nquery q = P(a at 1 | no data)'
    )
    main([command, "m.icm", "--output", name, "--digits", "2"])
    text = (tmp_path / name).read_text()
    assert text.startswith(opening) and {"run": "0.67", "fit": "0.41"}[command] in text  # 2/3, and its -log
