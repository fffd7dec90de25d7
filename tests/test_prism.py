"""PRISM's models and properties, against closed forms and matrix exponentials."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import expm

import icthmc_dsl as icm
from icthmc_dsl.cli import main

# 0 <-> 1 -> 2 -> 3, with a way from 0 to 2, and a self-loop in 1.
LINE = """
ctmc
const double a = 2;
module line
  x : [0..3];
  [go] x=0 -> a : (x'=1) + 0.5 : (x'=2);
  [] x=1 -> 3 : (x'=0);
  [go] x=1 -> (x'=2);
  [tick] x=1 -> 5 : true;
  [] x=2 -> 0.25 : (x'=3);
endmodule
formula low = x<2;
label "low" = low;
rewards "low" low : 2; x=1 : 1; endrewards
rewards [tick] true : 1; [go] x=0 : 10; endrewards
rewards "both" x=0 : 1; [] true : 7; endrewards
"""
Q = np.array([[-2.5, 2, 0.5, 0], [3, -4, 1, 0], [0, 0, -0.25, 0.25], [0, 0, 0, 0]])
SWITCH = """
ctmc
const double fail;
const double mend = 4 * fail;
module m
  up : bool init true;
  [] up -> fail : (up'=false);
  [fix] !up -> mend : (up'=true);
endmodule
formula height = up ? 3 : 0;
label "up" = up;
rewards "up" up : 10; endrewards
rewards "fixes" [fix] true : 1; endrewards
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(model, properties="", lines=None, **options):
    Path("m.prism").write_text(model, "utf-8")
    Path("m.props").write_text(properties, "utf-8")
    if lines is None:
        return icm.load("m.prism", properties="m.props", **options)
    return icm.compile(f'import "m.prism"\nimport "m.props"\n{lines}', **options)


def bounds(model):
    columns = model.run().columns
    assert set(columns["status"]) == {"ok"}
    return np.column_stack([columns["lower"], columns["upper"]])


def assert_values(model, *values):
    expected = [value if isinstance(value, tuple) else (value, value) for value in values]
    np.testing.assert_allclose(bounds(model), expected, rtol=3e-6, atol=2e-6)


def mistake(model, properties="", lines=None, **options):
    with pytest.raises(icm.ModelError) as failure:
        load(model, properties, lines, **options)
    return failure.value.diagnostics


def flow(time, stopped=()):
    return expm(Q * time * ~np.isin(np.arange(4), stopped)[:, None])


def accrued(amounts, time):
    return expm(np.block([[Q, np.array(amounts)[:, None]], [np.zeros((1, 5))]]) * time)[0, 4]


WAITS = np.linalg.inv(-Q[:2, :2])[0]  # the mean times in 0 and 1
PROPERTIES = {
    "P=? [ F<=0.7 x=1 ]": flow(0.7, [1])[0, 1],
    "P=? [ F x=1 ]": 0.8,
    "P=? [ F=0.7 x=1 ]": flow(0.7)[0, 1],
    "P=? [ F[0.7,0.7] x=1 ]": flow(0.7)[0, 1],
    "P=? [ F[0.2,0.7] x=1 ]": (flow(0.2) @ flow(0.5, [1]))[0, 1],
    "P=? [ F>=0.2 x=1 ]": flow(0.2)[0] @ [0.8, 1, 0, 0],
    'P=? [ G<0.7 "low" ]': flow(0.7)[0, :2].sum(),
    "P=? [ G x!=1 ]": 0.2,
    "P=? [ G[0.2,0.7] x!=1 ]": 1 - (flow(0.2) @ flow(0.5, [1]))[0, 1],
    "P=? [ x=0 U x=2 ]": 0.2,
    "P=? [ x=0 U<=2*0.35 (x=2) ]": flow(0.7, [1, 2])[0, 2],
    "P=? [ x=0 U[0.2,0.7] x=2 ]": flow(0.2, [1, 2])[0, 0] * flow(0.5, [1, 2])[0, 2],
    "P=? [ x!=1 U>=0.2 x=3 ]": flow(0.2, [1])[0] @ [0.2, 0, 1, 1],
    "P=? [ x!=1 U[0.7,0.7] x=2 ]": flow(0.7, [1])[0, 2],
    "P=? [ x=0 W<=0.7 x=2 ]": 1 - flow(0.7, [1, 2])[0, 1],
    "P=? [ x=2 R x!=1 ]": 0.2,
    "P=? [ X x=2 ]": 0.2,
    "P=? [ X x=0 ]": 0,
    "P=? [ !(X x=2) ]": 0.8,
    "P=? [ (F x=1) & (G<=0.7 x<2) ]": flow(0.7)[0, :2].sum() - 0.2 * math.exp(-2.5 * 0.7),
    "P=? [ (F x=1) => (G x<2) ]": 0.2,
    "Pmin=? [ F x=1 ]": 0.8,
    "1 - Pmax=? [ F x=1 ]": 0.2,
    'P=? [ F<=0.7 "deadlock" ]': flow(0.7)[0, 3],
    'P=? [ F=0.7 "init" ]': flow(0.7)[0, 0],
    "S=? [ x=3 ]": 1,
    "R=? [ I=0.7 ]": flow(0.7)[0] @ [2, 3, 0, 0],
    'R{"both"}=? [ I=0.7 ]': flow(0.7)[0, 0],
    'R{"low"}=? [ C<=0.7 ]': accrued([2, 3, 0, 0], 0.7),
    "R{2}=? [ C<=0.7 ]": accrued([25, 5, 0, 0], 0.7),
    'R{"both"}max=? [ C<=0.7 ]': accrued([1, 21, 1.75, 0], 0.7),
    "R{2}=? [ C ]": WAITS @ [25, 5],
    "R{2}=? [ F x=2 ]": WAITS @ [25, 5],
    '60 * R{"low"}=? [ F !low ] / 2': WAITS @ [60, 90],
    "R=? [ F x=1 ]": math.inf,
    "T=? [ F x=3 ]": WAITS.sum() + 4,
    'filter(max, P=? [ F x=1 ], "init")': 0.8,
    "filter(state, P=? [ F x=0 ], x=1)": 0.75,
    "filter(first, P=? [ F x=0 ], x>0)": 0.75,
    "filter(min, P=? [ F x=0 ], x<2)": 0.75,
    "P=? [ F x=0 {x>0}{max} ]": 0.75,
    "P=? [ F x=0 {x>0}{min}{max} ]": (0, 0.75),
    "1 - filter(min, P=? [ F x=0 ], x<2)": 0.25,
    "T=? [ F x=3 {x=2} ]": 4,
    'filter(state, P=? [ X x=3 ], "deadlock")': 1,
}


@pytest.mark.parametrize("text", PROPERTIES)
def test_a_property_has_prisms_meaning(text):
    assert_values(load(LINE, text), PROPERTIES[text])


def test_the_long_run_counts_states_and_jumps():
    properties = 'S=? [ up ]; 100 * S=? [ !"up" ]; R{"up"}=? [ S ]; R{"fixes"}=? [ S ]; LRA=? [ up ]'
    assert_values(load(SWITCH, properties, constants={"fail": 0.5}), 0.8, 20, 8, 0.4, 0.8)


def test_thresholds_give_verdicts():
    model = load(LINE, "P>=0.7 [ F x=1 ]\nP<0.7 [ F x=1 ]\n!P<0.7 [ F x=1 ]\nR{2}>1 [ C<=1 ]")
    assert list(model.run().columns["answer"]) == ["yes", "no", "yes", "yes"]


def test_a_quantifier_compares_the_worst_or_the_best_state():
    asked = [f"filter({kind}, P{sign}0.9 [ F x=0 ], x<2)" for kind in ("forall", "exists") for sign in "<>"]
    model = load(LINE, ";".join([*asked, f"!{asked[0]}"]))
    assert list(model.run().columns["answer"]) == ["no", "no", "yes", "yes", "yes"]


def test_a_file_of_properties_has_names_constants_and_labels():
    properties = """
    const double T;  // without a semicolon, a property ends with its line
    const half = 2
    label "far" = !"low";
    P=? [ F<=T/half
          "far" ]
    "named": P=? [ F x=1 ]
    P=? [ F<=T (x=1) ];
    """
    model = load(LINE, properties, constants={"T": 0.7})
    assert model.queries == ("p1", "named", "p3")
    assert_values(model, flow(0.35)[0, 2:].sum(), 0.8, flow(0.7, [1])[0, 1])


def test_print_gives_a_row_for_each_state():
    model = load(LINE, "filter(print, P=? [ F x=0 ], x<3)")
    assert_values(model, 1, 0.75, 0)
    assert list(model.run().columns["state"]) == ["x=0", "x=1", "x=2"]


EXPRESSIONS = {
    "22/7": 22 / 7,
    "floor(-1.5) + 10*ceil(1.2)": 18,
    "round(-1.5) + 10*round(2.5)": 29,
    "mod(-7, 3)": 2,
    "pow(2, 3) + pow(9.0, 0.5) + 2^4": 27,
    "floor(log(8, 2)) + ceil(log(125, 5)) + floor(log(x + 1000, 10))": 9,
    "log(10, 3)": math.log(10, 3),
    "func(max, 1, 4.5, 2) - min(3, 2) + func(floor, 1.5)": 3.5,
    "8 - 2 - 1 + 8/2/2 * -1": 3,
    "false ? 1 : true ? 2 : 3": 2,
    "(false => false) & !(true => false) & (false <=> false) ? 1 : 0": 1,
    "!x=1 & true | false & false ? 1 : 0": 1,
    "1<2 = 2<3 ? 1e1 : .5": 10,
    "x=0 ? 4 : 1/x": 4,
}


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_an_expression_has_prisms_value(text):
    model = f"ctmc module m x : [0..1]; [] x=0 -> (x'=1); endmodule rewards true : {text}; endrewards"
    assert_values(load(model, "R=? [ I=0 ]"), EXPRESSIONS[text])


def test_synchronised_rates_multiply_and_an_absent_partner_blocks():
    model = """stochastic
    global g : [0..2];
    module a x : [0..2]; [s] x=0 -> 2 : (x'=1) + 3 : (x'=2); [never] true -> 100 : (x'=2); endmodule
    module b y : bool; [s] !y -> 5 : (y'=true); [s] !y -> 1 : true; [never] false -> true; endmodule
    module c [s] true -> 0.5 : true; [] g=0 & x=0 -> 15 : (g'=1); endmodule
    """
    properties = "P=? [ X x=1 & y ]; P=? [ X x=2 & !y ]; T=? [ F x>0 ]"
    assert_values(load(model, properties), 5 / 30, 1.5 / 30, 1 / 15)


def test_renaming_reaches_formulas_constants_and_actions_and_can_swap():
    model = """ctmc
    const double r1 = 1; rate r2 = 3; const bool off = false;
    formula idle = x=0 & y=0;
    formula speed = r1 * (x + 1);
    module a x : [0..1]; [one] idle & !off -> speed : (x'=1); endmodule
    module b = a [x=y, y=x, r1=r2, one=two] endmodule
    module c = b [y=z, two=three] endmodule
    rewards [two] true : 1; endrewards
    """
    assert_values(load(model, "P=? [ X y=1 ]; R=? [ C ]"), 3 / 7, 0.75)


def test_several_initial_states_give_their_range():
    model = LINE + "init x=1 | x=2 endinit"
    assert_values(load(model, 'P=? [ F x=0 ]; filter(max, P=? [ F x=0 ], "init")'), (0, 0.75), 0.75)


def test_properties_follow_a_start_that_is_stated_on_top():
    assert_values(
        load(LINE, "P=? [ X x=3 ]; P=? [ F<=4 x=3 ]", 'start 5\ninitial "x=2" = 1'), 1, 1 - 1 / math.e
    )


def test_an_unbounded_variable_and_a_rate_of_zero():
    model = load("ctmc module m n : int; [] true -> 2 - n : (n'=n+1); endmodule", "T=? [ F n=2 ]")
    assert list(model.states) == ["n=0", "n=1", "n=2"]
    assert_values(model, 1.5)


def test_a_spread_is_a_margin_on_the_product_of_synchronised_rates():
    model = (
        "ctmc module a x : bool; [s] !x -> 2 : (x'=true); endmodule module b [s] true -> 5 : true; endmodule"
    )
    assert_values(load(model, "T=? [ F x ]", spread="10%"), (1 / 11, 1 / 9))
    assert_values(load(model, "T=? [ F x ]", "spread 20%"), (1 / 12, 1 / 8))


def test_constants_are_supplied_and_replaced():
    assert_values(load(SWITCH, "S=? [ up ]", "const fail = 1\nconst mend = 3 * fail"), 0.75)
    assert_values(load(SWITCH, "S=? [ up ]", "const fail = 1", constants={"mend": "9 * fail"}), 0.9)
    flagged = SWITCH.replace("init true", "init on") + "const bool on;"
    assert_values(load(flagged, "P=? [ F=0 up ]", "const on = false", constants={"fail": 1}), 0)
    assert_values(load(flagged, "P=? [ F=0 up ]", constants={"fail": 1, "on": True}), 1)


def test_a_parameter_reaches_the_rates_through_other_constants():
    properties = "T=? [ F !up ]; T=? [ F up {!up} ]"
    assert_values(load(SWITCH, properties, "param fail in [1, 2]"), (0.5, 1), (1 / 8, 1 / 4))


def test_our_own_lines_use_labels_rewards_formulas_and_constants():
    lines = """
    const fail = 0.5
    set low = where height < 1
    function tall = 2 * height
    output lamp { "up": Bernoulli(0.9), else: Bernoulli(0.1) }
    observe lamp = 0 at 1
    query seen = P(up at 1)
    query paid = E(up at mend | no data)
    query low_share = average(low)
    query mean_height = average(tall)
    query label = average({up})
    query reward = average("rewards up")
    query fixed = average(jumps(fix))
    """
    up_at_1, up_at_2 = (0.8 + 0.2 * math.exp(-2.5 * time) for time in (1, 2))
    seen = 0.1 * up_at_1 / (0.1 * up_at_1 + 0.9 * (1 - up_at_1))
    model = pickle.loads(pickle.dumps(load(SWITCH, "P=? [ F=1 up ]", lines)))
    assert_values(model, up_at_1, seen, 10 * up_at_2, 0.2, 4.8, 0.8, 8, 0.4)


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ("const fail = 1\nquery q = average(up)", "prism-import"),
        ("param fail in [1, 2]\nquery q = P(up at mend)", "uncertain-constant"),
        ("", "undefined-constant"),
        ("const fail = 1\nconst height = 2", "duplicate-name"),
    ],
)
def test_a_line_on_top_can_be_a_mistake(lines, code):
    assert [each.code for each in mistake(SWITCH, "", lines)] == [code]


def test_a_rate_needs_a_value_throughout_a_parameter():
    (found,) = mistake(SWITCH.replace("4 * fail", "9 + 1 / (fail - 1.5)"), "", "param fail in [1, 2]")
    assert (found.code, found.file) == ("undefined-value", "m.prism")


@pytest.mark.parametrize(
    ("old", "new", "code", "shown"),
    [
        ("ctmc", "dtmc", "prism-unsupported", "dtmc"),
        ("formula low", "system line endsystem formula low", "prism-unsupported", "system"),
        ("x=2 -> 0.25", "y=2 -> 0.25", "unknown-name", "y"),
        ("x=2 -> 0.25", "x+2 -> 0.25", "prism-type", "x+2"),
        ("0.25", "sqrt(2)", "unknown-function", "sqrt"),
        ("0.25", "-2^2", "prism-syntax", "-2^2"),
        ("(x'=3)", "(x'=6/2)", "prism-type", "6/2"),
        ("(x'=3)", "(x=3)", "prism-syntax", "x"),
        ("(x'=3)", "(x'=3) & (x'=2)", "prism-module", "x'"),
        ("[0..3]", "[0..3] init 4", "prism-module", "4"),
        ("= x<2", "= !low", "circular-definition", "low"),
        ("[tick] true", "[tock] true", "unknown-name", "tock"),
        ("endmodule", "endmodule module b = line [a=a] endmodule", "prism-module", "b"),
        ("endmodule", "endmodule module b [] true -> (x'=0); endmodule", "prism-module", "x'"),
    ],
)
def test_a_mistake_is_shown_where_it_is(old, new, code, shown):
    (found,) = mistake(LINE.replace(old, new))
    span = found.span
    assert (found.code, span.file, span.text[span.column - 1 : span.end - 1]) == (code, "m.prism", shown)
    assert span.text == LINE.replace(old, new).split("\n")[span.line - 1]


def test_all_missing_constants_are_asked_for_at_once_and_only_if_needed():
    properties = 'const double T; const double t; P=? [ F<=T up ]; "long": S=? [ up ]; P=? [ F<=t up ]'
    assert [each.message.split("`")[1] for each in mistake(SWITCH, properties)] == ["fail", "T", "t"]
    assert load(SWITCH, properties, constants={"fail": 1}, queries="long").queries == ("long",)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("P=? [ F G x=1 ]", "LTL"),
        ("P=? [ F x=1 & G x=2 ]", "LTL"),
        ("P=? [ F P>0.5 [ X x=1 ] ]", "inside another"),
        ("E [ F x=1 ]", "quantifier"),
        ("multi(P>0.5 [ F x=1 ], P=? [ F x=2 ])", "multi"),
        ("P=? [ F x=1 ] / P=? [ F x=2 ]", "arithmetic"),
        ('P=? [ F{"low"}<=2 x=1 ]', "bound on rewards"),
        ("filter(count, P>0.5 [ F x=1 ])", "`count`"),
        ("filter(state, P=? [ X x=0 ], x=1)", "self-loop"),
        ('1 - "p2"', "another property"),
    ],
)
def test_a_property_that_we_lack_does_not_stop_the_others(text, named):
    model = load(LINE, f"{text}\nP=? [ F x=1 ]")
    assert (model.skipped, model.queries) == (("p1",), ("p2",))
    assert named in model.diagnostics[0].message
    with pytest.raises(icm.ModelError, match=named):
        model.query("p1")


def test_a_filter_over_too_many_states_is_skipped():
    model = load(
        "ctmc module m n : [0..5000]; [] n<5000 -> (n'=n+1); endmodule", "filter(max, T=? [ F n=9 ])"
    )
    assert "each of 5,001 states" in model.diagnostics[0].message


def test_the_commands_take_prisms_files(capsys):
    Path("m.sm").write_text(SWITCH, "utf-8")
    Path("m.csl").write_text('const double T;\n"wait": T=? [ F !up ]\nP=? [ F<=T !up ]\nA [ G up ]', "utf-8")
    common = ["m.sm", "--properties", "m.csl", "--set", "fail=1", "--spread", "25%"]
    assert main(["run", *common, "--query", "wait", "--format", "csv"]) == 0
    header, row = (line.split(",") for line in capsys.readouterr().out.splitlines())
    assert float(row[header.index("lower")]) == pytest.approx(0.8, abs=1e-5)
    assert main(["run", *common]) == 1
    assert "--set T=" in capsys.readouterr().err
    assert main(["run", *common, "--set", "T=1"]) == 3
    shown = capsys.readouterr()
    assert "p2" in shown.out
    assert "no row for `p3`" in shown.err
    for command in ("lint", "plan", "explain"):
        assert main([command, *common, "--query", "wait"]) == 0
    assert main(["simulate", *common, "--hidden", "--subjects", "2", "--times", "0..2"]) == 0


def test_queries_are_chosen_in_any_model():
    text = "states a, b\nrate a -> b = 1\nquery p = P(a at 1)\nquery q = P(b at 1)"
    assert icm.compile(text, queries=["q"]).queries == ("q",)
    with pytest.raises(icm.ModelError, match="no query is called `r`"):
        icm.compile(text, queries=["r"])
