"""The linter's rules, its freedom from cascades, and the command."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog

import icthmc_dsl as icm
from icthmc_dsl.cli import main

EXAMPLES = Path(__file__).parent.parent / "examples"
STATES = "states a, b, c\n"
BOX = "rate a -> b in [1, 2]\nrate a -> c in [1, 2]\n"
TIED = "states a, b\nparam p in [1, 2]{}\nrate a -> b = p\nrate b -> a = p\n"


def found(text, **options):
    return [(d.code, d.line) for d in icm.lint(text, **options)]


@pytest.mark.parametrize(
    "mistake",
    [
        "rate a -> b = -1",
        "rate a -> bb = 1",
        "rate a -> b in [1 2]",
        "rate a -> b = 1 / 0",
        "rate a -> b = 1 for i in 1..2",
        "constraint rate(a -> b)^2 <= 1",
    ],
)
def test_a_mistake_holds_back_only_its_own_row(mistake):
    others = (
        "\nconstraint exit(a) >= 9\nrate b -> c = 1\nconstraint exit(b) >= 5\nconstraint rate(c -> a) >= 1"
    )
    first, *rest = found(STATES + mistake + others + "\ninitial a = 0.5")
    assert first[1] == 2
    assert rest == [("empty-row", 5), ("unbounded-row", 6), ("empty-initial-set", 7)]


@pytest.mark.parametrize(
    "text",
    [
        "constraint rate(a -> b) >= 1\nconstraint exit(aa) <= 2",
        "constraint rate(a -> b) >= 1\nconstraint exit(s) <= 1 / 0 for s in states",
        "rate a -> b = 1 / 0\nconstraint exit(c) <= exit(a)\nconstraint rate(c -> b) >= 1",
        "param p in [-1, 1]\nconstraint p >= 1 / 0\nrate a -> b = p",
        "initial a = 0.5\nconstraint intial(b) = 0.5",
        "rate a -> d = 1\nrate d -> a = 1\nquery p = P(d at 1)",
    ],
)
def test_one_mistake_has_no_echo(text):
    assert len(found(STATES + text)) == 1


def test_each_mistake_within_a_statement_is_found():
    assert [d.column for d in icm.lint(STATES + "rate aa -> b in [lo, hi]")] == [6, 18, 22]
    table = "output y {\n a: Normal(0 1)\n b: Normal(0, 1)\n c Normal(0, 1)\n}"
    assert found(STATES + table) == [("unexpected-text", 3), ("unexpected-text", 5)]


@pytest.mark.parametrize(
    "text",
    [
        "constraint exit(a) <= 1\nconstraint rate(a -> b) >= 0",  # the second creates the rate
        BOX + "constraint 0 <= exit(a) <= 3",
        "initial a = 1\nrate a -> b = 1\nquery p = P(a at 1 | from c)",
        "const n = 2\nconst m = 2 * n\nrate a -> b = m",
        "rate a -> b = 1e9\nquery p = P(a at 1e9)",  # stiff, but squared
    ],
)
def test_no_false_alarm(text):
    assert not found(STATES + text)


@pytest.mark.parametrize("seed", range(30))
def test_idle_constraints_agree_with_a_linear_programme(seed):
    generator = np.random.default_rng(seed)
    rows = generator.integers(1, 4, (4, 2)) * generator.choice([-1, 1], (4, 2))
    limits = rows @ [1.5, 1.5] + generator.integers(0, 5, 4) / 2
    lines = (
        f"constraint {x} * rate(a -> b) + {y} * rate(a -> c) <= {z}\n"
        for (x, y), z in zip(rows, limits, strict=True)
    )
    idle = {line - 4 for _, line in found(STATES + BOX + "".join(lines).replace("+ -", "- "))}
    for k in range(4):
        rest = [j for j in range(4) if j != k and j not in idle]
        most = -linprog(-rows[k], rows[rest], limits[rest], bounds=(1, 2)).fun
        assert (most <= limits[k] + 1e-9) == (k in idle)


def test_impossible_readings_name_the_subject_the_row_and_the_path():
    text = STATES + "rate a -> b = 1\nrate b -> c = 1\ninitial a = 1\noutput y { else: Bernoulli(0) }"
    data = {
        "subject": ["fine", "back", "back", "start", "none"],
        "time": [1, 1, 2, 0, 1],
        "state": ["c", "{b, c}", "a", "b", "a"],
        "y": [0, 0, 0, 0, 1],
    }
    back, start, none = icm.lint(text, data)
    assert [d.line for d in (back, start, none)] == [3, 4, 5]
    assert all(words in back.message for words in ("subject `back`", "from `b` or `c`", "to `a`"))
    assert "they need `b`, but the chain starts in `a`" in start.message
    assert "no state can" in none.message


def test_what_a_run_would_refuse_is_found():
    text = STATES + "covariate x\nrate a -> b = x\nquery p = P(a at last - 5)"
    assert found(text, data={"time": [1, 2], "x": [1, -1]}) == [
        ("negative-rate", 3),
        ("time-before-start", 4),
    ]
    assert found(text) == [("no-data", 2)]


def test_a_large_family_gives_one_warning():
    (warning,) = icm.lint("states q[0..100000]\ninitial q[0] = 1")
    assert "99,992 more" in warning.message


def test_a_comment_silences_one_code_on_one_line():
    assert not icm.compile(TIED.format("  # icm: allow tied-rows # on purpose")).diagnostics
    assert found(TIED.format("  # icm: allow unused-name")) == [("tied-rows", 2)]
    assert found(STATES + "# icm: allow unused-name\nconst j = 1\nconst k = 1") == [("unused-name", 4)]
    assert found(STATES + "rate a -> a = 1  # icm: allow rate-to-itself") == [
        ("rate-to-itself", 2),
        ("bad-allow", 2),
    ]


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.icm")), ids=lambda path: path.stem)
def test_damaged_models_never_raise_and_compile_if_clean(example):
    generator, words = random.Random(1), example.read_text("utf-8").split(" ")
    for _ in range(25):
        damaged = list(words)
        damaged[generator.randrange(len(words))] = generator.choice(["", "-1", "0", *words[::9]])
        text = " ".join(damaged)
        if all(d.severity != "error" for d in icm.lint(text)):
            assert icm.compile(text).states


def test_the_examples_are_clean(capsys):
    assert main(["lint", str(EXAMPLES), "--strict"]) == 0
    assert not capsys.readouterr().out


def test_folders_formats_and_statuses(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("a,b", ".hidden"):
        Path(folder).mkdir()
        Path(folder, "m.icm").write_text(TIED.format(""))
    assert main(["lint", ".", "--format", "json"]) == 0
    (entry,) = json.loads(capsys.readouterr().out)
    assert list(entry) == ["file", "line", "column", "code", "severity", "message", "hint"]
    assert main(["lint", ".", "--format", "github", "--strict"]) == 1
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("::warning file=a%2Cb/m.icm,line=2,col=1,endColumn=17,title=tied-rows::")
    assert main(["lint", "absent.icm", "a,b", "--format", "json"]) == 1
    assert [d["code"] for d in json.loads(capsys.readouterr().out)] == ["unreadable-file", "tied-rows"]


@pytest.mark.parametrize(
    ("is_terminal", "no_color", "coloured"), [(1, "", True), (1, "1", False), (0, "", False)]
)
def test_colour_needs_a_terminal(is_terminal, no_color, coloured, monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    main(["lint", "absent.icm"])
    assert ("\x1b[" in capsys.readouterr().out) == coloured


def test_an_interval_model_loads_no_heavy_library():
    script = "import sys; from icthmc_dsl.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "lint", str(EXAMPLES / "pump.icm")]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "cvxpy", "sympy", "pandas", "scipy"} & set(loaded)
    unused = "system.explorer", "segments", "formulas.intervals"
    assert not {"numpy.random", *(f"icthmc_dsl.model.{name}" for name in unused)} & set(loaded)


def test_a_run_explains_an_impossible_subject_as_lint_does_and_with_dates():
    text = "states a, b\nrate a -> b = 1\nunit day\nstart first\nquery q = P(b at last)"
    data = {"time": ["2024-03-01", "2024-03-05"], "state": ["b", "a"]}
    (found,) = icm.compile(text).run(data).diagnostics
    assert [found] == icm.lint(text, data)
    assert "no path leads from `b`, where the chain must be at time 2024-03-01, to `a`" in found.message
