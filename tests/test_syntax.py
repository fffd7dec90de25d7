import pickle

import pytest

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import parse, parse_expression, parse_request
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.grammar import literals

STATEMENTS = {
    'states a, "no disease", q[0..N]': st.States,
    "states g[i, j] for i in 0..N, j in 0..i if 0 < i + j <= N and not (i = 2 or (j + 1) != 3)": st.States,
    "set down = {a, q[i] for i in 1..3}": st.Set,
    "function cost { a, b: 0, q[i]: i ^ 2 for i in 0..N\n else: -1 }": st.Function,
    "const N = 1e3": st.Const,
    "param stress = 1.5 in [1, 2]": st.Param,
    "covariate age, sex": st.Covariate,
    "covariate age grows": st.Covariate,
    'lookup mortality "life.xlsx" sheet "2020"': st.Lookup,
    "initial observed": st.InitialObserved,
    "initial observed = 1": st.Initial,
    "rate a -> b = 0.1 +- 20%": st.Rate,
    "rate a -> (b, c) in hull((1, 2), (3, 0))": st.Rate,
    "initial (a, b) in hull((1, 0), (0, 1))": st.Initial,
    "constraint 1 <= exit(a) <= sum(rate(a -> q[i]) for i in 0..3) + initial(b)": st.Constraint,
    'start "2024-01-01"': st.Start,
    "unit day": st.Unit,
    "assume constant rates": st.Assume,
    "output (x, y) { else: MultivariateNormal([0, 0], [[1, 0], [0, 1]]) }": st.Output,
    "output y { a: Mixture(0.5: Normal(0, sd=1), 0.5: Density(y: exp(-y), 0, infinity)) }": st.Output,
    "observe y in [2, 3], alarm in {quiet, beep}, state = a, z >= 1 at t for t in {1, 2}": st.Observe,
    "exact a, {b, c}": st.Exact,
    'data "visits.csv"': st.Data,
    'columns subject: PTNUM, time: "years since"': st.Columns,
    "recode state { 1: well, 99: {well, mild} }": st.Recode,
    "query p = P(a at 1) <= x for x in 0..1 step 0.5": st.Query,
}


def statements(text):
    document = parse(text)
    assert not document.diagnostics, str(ModelError(*document.diagnostics))
    return document.statements


@pytest.mark.parametrize(("text", "kind"), STATEMENTS.items())
def test_every_statement_is_read_whole(text, kind):
    (statement,) = statements(text)
    assert type(statement) is kind
    assert (statement.span.column, statement.span.end) == (1, len(text.split("\n")[-1]) + 1)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("P(ever {a, b} during [0, infinity] | no data)", qu.Ever),
        ("P(always a during [0, 1] | from b)", qu.Always),
        ("P(y > 3, z in {a, b} at 2)", qu.ReadAt),
        ("P(ever at 1)", qu.At),
        ("E(time at 1)", qu.At),
        ("E(time during [0, 1] discount 0.1)", qu.Total),
        ("E(time in a during [0, 1] | data until 0)", qu.Total),
        ("E(time until a after 3)", qu.TimeUntil),
    ],
)
def test_kinds_of_query(text, kind):
    question = parse_request(text, "").formula
    assert type(question.event if text[0] == "P" else question.quantity) is kind


@pytest.mark.parametrize(
    ("bare", "bracketed"),
    [("-2^2", "-(2^2)"), ("2^3^4", "2^(3^4)"), ("2^-3 * 4", "(2^(-3)) * 4"), ("1 + 2 * 3", "1 + (2 * 3)")],
)
def test_precedence(bare, bracketed):
    assert parse_expression(bare, "") == parse_expression(bracketed, "")


def test_precedence_of_events():
    bare, bracketed = "P(a at 1 and not b at 3 or c at 4)", "P((a at 1 and (not b at 3)) or c at 4)"
    assert parse_request(bare, "") == parse_request(bracketed, "")


@pytest.mark.parametrize("word", [*filter(str.isidentifier, literals()), "ratea", "état", "स्वस्थ"])
def test_words_serve_as_names(word):
    text = f"states {word}\nrate {word} -> {word} = {word}\nquery {word} = P({word} at {word} | from {word})"
    _, rate, query = statements(text)
    name = ex.Name(None, word)
    assert rate == st.Rate(None, name, (name,), st.Fixed(None, name))
    assert query.request.formula.event == qu.At(None, name, name)


def test_layout_changes_nothing():
    plain = "function f { a: 1, q[i]: min(i, 2) for i in 0..3\nelse: 0 }\nstates a"
    loose = "\ufefffunction f\n{  # c\r\n\r\n\ta: 1,\r\n q[i]: min(i,\r\n 2)"
    loose += " for i in 0..3,\r\n else: 0,\r\n}\r\nstates\xa0a"
    assert statements(plain) == statements(loose)


def test_comments_keep_their_places():
    comments = parse('# one\nstates "a#b"  # two').comments
    assert [(c.text, c.span.line, c.span.column) for c in comments] == [("# one", 1, 1), ("# two", 2, 15)]


@pytest.mark.parametrize(
    ("text", "code", "column", "words"),
    [
        ("rate a -> b in [0.1 0.2]", "unexpected-text", 21, "expected `,`"),
        ("rate a => b = 1", "unexpected-text", 8, "`->`"),
        ("rate a -> b =", "unexpected-text", 14, "a number"),
        ("query p = P(a at 1 | data untill 3)", "unexpected-text", 27, "did you mean `until`"),
        ("qeury p = P(a at 1)", "unknown-statement", 1, "did you mean `query`"),
        ("rate a -> b in [0.1, 0.2", "unclosed-bracket", 16, "`]`"),
        ("output y { a: Normal(0, 1)", "unclosed-bracket", 10, "`}`"),
        ('data "a.csv', "unclosed-quote", 6, "never closed"),
        ("const x = 1.", "number-ends-in-dot", 11, "write `1`"),
        ("const x = 0,5", "decimal-comma", 12, "write `0.5`"),
        ("const x = 2**3", "unexpected-text", 12, "write `^`"),
        ("states 1, 2", "number-as-name", 8, '`"1"`'),
        ("rate a \u2192 b = 1", "stray-character", 8, "write `->`"),
        ("const x = " + "(" * 101 + "1" + ")" * 101, "nested-too-deep", 1, "100"),
    ],
)
def test_each_mistake_gives_one_message_and_spares_the_rest(text, code, column, words):
    document = parse(f"states a\n{text}\nstart 0\n")
    (found,) = document.diagnostics
    assert (found.code, found.line, found.column) == (code, 2, column)
    assert words in f"{found.message} {found.hint}"
    assert [type(s) for s in document.statements] == [st.States, st.Broken, st.Start]


def test_an_error_shows_its_line_and_survives_pickling():
    error = ModelError(*parse("states a\nrat a -> b = 1", "pump.icm").diagnostics)
    assert str(pickle.loads(pickle.dumps(error))).splitlines() == [
        "error[unknown-statement]: no statement begins with `rat`",
        " --> pump.icm:2:1",
        "  |",
        "2 | rat a -> b = 1",
        "  | ^^^",
        "  = hint: did you mean `rate`?",
    ]


def test_a_long_line_is_cut_around_the_mistake():
    (found,) = parse("const x = " + "1 + " * 500 + "\x1b" + " + 1" * 500).diagnostics
    source, marks = str(found).splitlines()[3:5]
    assert len(source) < 140
    assert source[marks.index("^")] == "\ufffd"
