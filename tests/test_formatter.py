import random
from pathlib import Path

import pytest

from icthmc_dsl.cli import main
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.linter import lint_text
from icthmc_dsl.syntax import formatter, parse
from icthmc_dsl.syntax.formatter import format_text

EXAMPLES = Path(__file__).parent.parent / "examples"
CANONICAL = """\
states a, "no #disease", rate, 状態, q[0..N - 1], g[i, j] for i in 0..2, j in 0..i if (i = j or not i > 1)
set s = {a, q[i] for i in 0..3 step 2}
set nested = {
  a
  q[i] for i in 0..1, j in {1, 2}
  rate
}
set none = {}
const N = -2^-x + (1.50 - - -.5E+03) * + -1 / 007
param p[i] = 1 in [-1, 2] for i in -1..-3
covariate age, sex
rate rate -> (a, b) in hull((1, i), (-3, 0) for i in 1..2)
rate a -> b = 0.10 +- 20%
initial (a, b) in hull((1, 0), (0, 1))
constraint 0 <= sum(rate(a -> q[i]) for i in 0..N if i = 2) - exit(a) = 1
start -1
unit day
assume constant rates
function f { a, b: 0, else: -1 }
function empty {}
output (x, y) {
  a: MultivariateNormal([1, -2], [[1, 0], [0, 1]])
  q[i]: Normal(mean=-i, sd=1) for i in 0..N
  else: Mixture(0.5: Categorical(a: [0.1, 0.2]), 0.5: Density(y: 2 * y, 0, 1))
}
output wide {
  a: Mixture(
    0.25: LogNormal(meanlog=1.0000, sdlog=0.30000),
    0.25: LogNormal(meanlog=2.0000, sdlog=0.30000),
    0.5: Constant(0)
  )
}
observe x > -1, y in [1, 2], state in {a, b} at 3
exact a, {b, c}
data "a  b.csv"
columns subject: PTNUM, time: "in years"
recode state { 1: a, 99: {a, b} }
query one = P(not (a at 1 or x = 2 at 3) and ever {a, b} during [0, infinity] | data until t) <= 0.1
query two = E(time in s during [0, 1] discount 0.03 | no data) for t in observations
query three = E(time until s after last | from q[0])
query four = likeliest(state at -1)
query five = log_evidence(data)
query six = P(
  a_state_with_a_long_name at 1
  and another_state_with_a_long_name at 2
  or a_third_state_with_a_name at 3
  | no data
)
"""


def scrambled(text, rng, with_comments):
    """The same statements, laid out at random."""

    def line_end():
        remarks = ["", "  # é, {", "#)", "\n # own line", "\n"] if with_comments else [""]
        return rng.choice(remarks).replace("#", f"#{rng.random()}") + rng.choice(["\n", "\r\n"])

    pieces = []
    for sentence in parse(text).sentences:
        unclosed = [""]
        for token in sentence.tokens:
            pieces.append(token.text or rng.choice(["", ","]) + line_end())
            if token.text in ("(", "[", "{"):
                unclosed.append(token.text)
            elif token.text in (")", "]", "}"):
                unclosed.pop()
            may_break = unclosed[-1] in ("(", "[") or token.text == "{"
            pieces.append(line_end() if may_break and rng.random() < 0.2 else rng.choice([" ", "\t", "   "]))
        pieces.append(line_end())
    return "".join(pieces)


def commented_lines(text):
    """Each comment, with the tokens that share its line."""
    document = parse(text)
    tokens = [t for sentence in document.sentences for t in sentence.tokens if t.text not in ("", ",")]
    return [(c.text, [t.text for t in tokens if t.span.line == c.span.line]) for c in document.comments]


@pytest.mark.parametrize("seed", range(15))
def test_every_layout_gives_the_canonical_one(seed):
    assert format_text(scrambled(CANONICAL, random.Random(seed), with_comments=False)) == CANONICAL


@pytest.mark.parametrize("seed", range(15))
def test_the_tree_and_the_comments_survive_and_a_second_pass_changes_nothing(seed):
    text = scrambled(CANONICAL, random.Random(seed), with_comments=True)
    formatted = format_text(text)
    assert parse(formatted).statements == parse(CANONICAL).statements
    assert commented_lines(formatted) == commented_lines(text)
    assert format_text(formatted) == formatted


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("\n\n#a  \n\n\n\nstates a,b#b\n\n", "#a\n\nstates a, b  #b\n"),
        ("\ufeffconst x=1+2*(3)\r\n", "const x = 1 + 2 * (3)\n"),
        ("function f\n{\na:1,\nb:2,\n}", "function f { a: 1, b: 2 }\n"),
        ("output y{a:F(1),b:F(2)}", "output y {\n  a: F(1)\n  b: F(2)\n}\n"),
        ("function f{#a\na:1,#b\n#c\n}#d", "function f {  #a\n  a: 1  #b\n  #c\n}  #d\n"),
        ("function f #a\n{a:1}", "function f  #a\n{ a: 1 }\n"),
        ("# icm: allow x\n#\noutput y{a:F(1),b:2}", "# icm: allow x\n#\noutput y { a: F(1), b: 2 }\n"),
        ("const x = " + "1^" * 3000 + " 1", "const x = " + "1^" * 3000 + "1\n"),
    ],
    ids=range(9),
)
def test_layout(text, expected):
    assert format_text(text) == expected


def test_a_silenced_warning_stays_silenced():
    text = f"states a\nconst unused=max({'1,' * 60}1)"
    (warning,) = lint_text(text, "m.icm")
    assert not lint_text(format_text(f"{text}# icm: allow {warning.code}"), "m.icm")


def test_a_layout_that_would_change_the_model_is_refused(monkeypatch):
    monkeypatch.setattr(formatter, "spaces", lambda tokens: [t.text == "x" for t in tokens])
    with pytest.raises(ModelError, match="unsafe-format"):
        format_text("const x = 1 + -1")


def test_the_examples_are_formatted():
    assert main(["fmt", "--check", str(EXAMPLES)]) == 0


def test_the_command_formats_what_it_can_and_reports_the_rest(tmp_path, capsys):
    (tmp_path / "sub").mkdir()
    files = {"a.icm": b"states  a,,\n", "b.icm": b"\xff", "c.txt": b"states  a", "sub/d.icm": b"states  a\n"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert main(["fmt", "--check", str(tmp_path / "sub")]) == 1
    assert "would reformat" in capsys.readouterr().err
    assert (tmp_path / "sub/d.icm").read_bytes() == files["sub/d.icm"]
    assert main(["fmt", str(tmp_path / "missing.icm"), str(tmp_path)]) == 1
    messages = capsys.readouterr().err
    assert all(part in messages for part in ("missing.icm", "a.icm:1:11", "b.icm", "reformatted"))
    assert {name: (tmp_path / name).read_bytes() for name in files} == files | {"sub/d.icm": b"states a\n"}
    assert main(["fmt", "--check", str(tmp_path / "sub")]) == 0


def test_a_file_keeps_its_line_ends(tmp_path):
    path = tmp_path / "model.icm"
    path.write_bytes(b"states  a\r\ninitial a = 1\n")
    assert main(["fmt", str(path)]) == 0
    assert path.read_bytes() == b"states a\r\ninitial a = 1\r\n"
    assert main(["fmt", "--check", str(path)]) == 0
