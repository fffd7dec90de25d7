import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import icthmc_dsl as icm
from icthmc_dsl.cli import main
from icthmc_dsl.report.plots import draw, rendered

MODEL = """
states a, b
rate a -> b in [0.1, 0.3]
rate b -> a in [0.2, 0.4]
initial a = 1
output y { a: Normal(0, 1), b: Normal(2, 1) }
"""
READINGS = {"time": [1, 2, 3], "y": [0.1, 1.9, 2.2]}
TRACE = "query trace = P(b at t | data until t) for t in observations\n"


def run(queries, data=READINGS):
    return icm.compile(MODEL + queries).run(data)


def marks(axes, label):
    (line,) = (line for line in axes.lines if line.get_label() == label)
    return line.get_xydata()


def bounds(axes):
    """The edge of each band, as rows of place and value."""
    edges = (line.get_xydata() for line in axes.lines if line.get_label() == "_bound")
    return [edge[~np.isnan(edge[:, 1])] for edge in edges]


def keys(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def cohort(subjects, times):
    return icm.compile(MODEL).simulate(subjects, times)


@pytest.mark.parametrize(
    ("condition", "note", "stretches"),
    [
        ("", ["smoothed and forecast"], [[0, 1, 2, 3], [3, 4]]),
        ("| data until t", ["filtered"], [[0, 1, 2, 3, 4]]),
        ("| data until 2", ["smoothed and forecast"], [[0, 1, 2], [2, 3, 4]]),
        ("| no data", [], [[0, 1, 2, 3, 4]]),
    ],
)
def test_a_band_joins_the_bounds_above_the_readings_that_it_uses(condition, note, stretches):
    results = run(f"query q = P(b at t {condition}) for t in 0..4")
    (axes,) = results.plot().axes
    ends = results["q"].lower, results["q"].upper
    expected = [np.c_[times, end[times]].tolist() for times in stretches for end in ends]
    assert [edge.tolist() for edge in bounds(axes)] == expected
    assert [text.get_text() for text in axes.texts] == note
    written = [(text.get_position()[0], text.get_text()) for lane in axes.child_axes for text in lane.texts]
    assert written == [(1, "0.1"), (2, "1.9"), (3, "2.2")] * bool(note)


def test_many_readings_get_a_scale_and_each_subject_its_own():
    data = {"subject": ["p"] * 2 + ["q"] * 12, "time": [1, 2, *range(12)], "y": [9, 9, *range(11), "<0"]}
    results = run(TRACE + "unit week", data)
    (axes,) = results.plot(subject="q").axes
    (lane,) = axes.child_axes
    assert lane.lines[0].get_xydata()[:11].tolist() == [[k, k] for k in range(11)]
    assert marks(lane, "censored reading")[:, 0].tolist() == [11] and axes.get_xlabel() == "time (weeks)"
    assert not results.plot(subject="q", lanes=False).axes[0].child_axes


def test_a_fit_nests_its_bands():
    data = {"subject": range(40), "time": [1] * 40, "state": ["a"] * 30 + ["b"] * 10}
    text = "states a, b\nrate a -> b = fit(1)\ninitial a = 1\nquery q = P(a at t | no data) for t in 1..3"
    results = icm.compile(text).fit(data).run()
    figure = results.plot(subject="0")
    assert keys(figure) == ["estimate", "confidence interval", "bounds"]
    assert marks(figure.axes[0], "estimate")[:, 1] == pytest.approx(0.75 ** np.arange(1, 4), abs=1e-4)
    inner = figure.axes[0].collections[1].get_paths()[0].vertices[:, 1]
    assert set(inner) == {*results["q"].ci_lower[:3], *results["q"].ci_upper[:3]}


def test_probabilities_share_a_scale():
    queries = "query p = P(b at t / 100 | no data) for t in 0..3\nquery q = P(a at t | no data) for t in 0..3"
    first, second = run(queries).plot().axes
    assert first.get_ylim() == second.get_ylim()


def test_it_draws_into_the_users_axes_and_leaves_the_style_alone():
    results = run(TRACE + "query now = P(b at last)")
    before = dict(matplotlib.rcParams)
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert results.plot("trace", ax=left) is figure and len(bounds(left)) == 2 and not right.lines
    assert figure.axes == [left, right] and dict(matplotlib.rcParams) == before
    with pytest.raises(ValueError, match=r"2 panels .* and 1 axes"):
        results.plot(ax=right)


def test_a_pdf_is_a_column_wide_and_embeds_its_fonts(tmp_path):
    figure = run(TRACE).plot()
    figure.savefig(tmp_path / "a.pdf")
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in content and b"/Type3" not in content
    assert figure.get_figwidth() * 25.4 == pytest.approx(85, abs=0.5)


def test_states_and_few_subjects_get_panels():
    results = run("query q = P(s at t) for t in 0..3, s in states", cohort(2, [1, 2]))
    titles = [axes.get_title("left") for axes in results.plot().axes]
    assert titles == [f"q: subject {subject}, {state}" for subject in "12" for state in "ab"]
    assert len(results.plot(subject="2").axes) == 2
    with pytest.raises(ValueError, match="no subject"):
        results.plot(subject="3")


def test_a_cohort_shows_its_mean_bounds_and_ranks_single_answers():
    results = run(TRACE + "query now = P(b at last)", cohort(50, [1, 2, 3]))
    trace, now = results.plot().axes
    means = results["trace"].lower.reshape(50, 3).mean(axis=0)
    assert bounds(trace)[0][:, 1] == pytest.approx(means)
    ranked = np.array([segment[:, 1] for segment in now.collections[0].get_segments()])
    assert sorted(ranked[:, 0]) == sorted(results["now"].lower) and (np.diff(ranked.sum(axis=1)) >= 0).all()


def test_a_mean_is_drawn_only_over_times_that_all_subjects_share():
    visits = [[0, 1, 2 + subject / 10, 3, *[4] * (subject > 0)] for subject in range(6)]
    times = np.concatenate(visits)
    data = {"subject": np.arange(6).repeat(list(map(len, visits))), "time": times, "y": np.cos(9 * times)}
    results = run(TRACE, data)
    means = [[time, results["trace"].lower[times == time].mean()] for time in (0, 1, 3)]
    assert bounds(results.plot().axes[0])[0] == pytest.approx(np.array(means))

    apart = run(TRACE, data | {"time": times * (1 + data["subject"] / 97)})
    (axes,) = apart.plot().axes
    assert not bounds(axes)
    assert "no mean: their times differ" in axes.texts[0].get_text()


def test_a_long_series_keeps_its_extremes():
    results = run(TRACE, cohort(1, "1..3000"))
    heights = results.plot().axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert len(heights) < 600
    assert (heights.min(), heights.max()) == (results["trace"].lower.min(), results["trace"].upper.max())


@pytest.mark.parametrize("loop", ["P(b at t) for t in 1..3", "P(b at 1) for i in 1..3"])
def test_infinite_and_impossible_rows_estimates_and_verdicts(loop):
    results = run(f"query q = {loop}")
    columns = results["q"].columns | {
        "lower": np.array([0.1, 0.2, np.nan]),
        "upper": np.array([0.3, np.inf, np.nan]),
        "estimate": np.array([0.25, 0.4, np.nan]),
        "status": np.array(["ok", "ok", "impossible"], dtype=object),
        "answer": np.array(["yes", "undecided", None], dtype=object),
    }
    figure = draw([(results["q"]._cases, columns)], results._observations, None)
    (axes,) = figure.axes
    assert len(marks(axes, "infinite")) == len(marks(axes, "impossible readings")) == 1
    assert 0.25 in marks(axes, "estimate")
    assert all(word in rendered(figure, "svg") for word in (b"yes", b"undecided"))


def test_users_text_is_not_a_formula():
    results = run("query q = P(b at last)", {"subject": [r"$\oops{$", "b"], "time": [1, 1], "y": [0, 0]})
    assert b"oops" in rendered(results.plot(), "svg")  # as a formula it would raise


@pytest.mark.parametrize(("name", "magic"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_the_command_writes_each_format(name, magic, tmp_path, capsys):
    (tmp_path / "m.icm").write_text(MODEL + "query q = P(b at 1)")
    assert main(["run", str(tmp_path / "m.icm"), "--plot", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(magic) and "lower" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "cause"), [("a.jpg", "must end in"), ("nowhere/a.png", "no folder")])
def test_a_wrong_target_is_refused_before_the_model_is_read(name, cause, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "missing.icm", "--plot", str(tmp_path / name)])
    assert cause in capsys.readouterr().err


def test_dated_data_get_a_date_axis():
    results = run(TRACE + 'unit day\nstart "1970-01-03"', {"time": ["1970-01-05", "1970-01-09"], "y": [0, 2]})
    (axes,) = results.plot().axes
    assert axes.get_xlabel() == "date" and axes.child_axes[0].lines[0].get_xdata().tolist() == [4, 8]


def test_a_path_lies_under_the_curve_and_a_quantile_has_its_unit():
    path = "query path = likeliest(path at t) for t in observations\n"
    results = run(
        TRACE + path + "unit day\nquery wait = quantile(time until a, 0.9)", READINGS | {"y": [-5, 7, 7]}
    )
    curve, wait = results.plot().axes
    bars = [segment.tolist() for segment in curve.child_axes[-1].collections[0].get_segments()]
    assert bars == [[[1, 0], [2, 0]], [[2, 1], [3.04, 1]]] and wait.get_xlabel().endswith("(days)")
    assert results.plot("path").axes[0].get_ylabel() == "unbeaten paths"


def test_tipping_points_of_probabilities_share_a_scale():
    text = (
        "states a, b\nrate a -> b = 0.1\ninitial a = 1\nquery k = tipping(P(b at t) <= 0.3) for t in {1, 3}"
    )
    early, late = icm.compile(text).run().plot().axes
    assert early.get_ylim() == late.get_ylim()


@pytest.mark.parametrize("kind", ["fit", "explanation"])
def test_a_check_and_an_explanation_go_into_given_axes(kind):
    chain = "states well, ill, dead\ninitial well = 1\nexact dead\nrate ill -> dead = 0.3\nrate well -> ill "
    if kind == "fit":
        model = icm.compile(chain + "= fit(0.2)")
        drawn = model.fit(model.simulate(subjects=30, times=range(5), seed=1), progress=False)
    else:
        drawn = icm.compile(chain + "in [0.1, 0.2]").explain("P(ill at 3)")
    own = drawn.plot().axes
    figure = Figure()
    given = figure.subplots(len(own))
    assert drawn.plot(ax=given) is figure
    for ours, theirs in zip(own, given, strict=True):
        assert [line.get_xydata().tolist() for line in ours.lines] == [
            line.get_xydata().tolist() for line in theirs.lines
        ]
        assert theirs.has_data()
    with pytest.raises(ValueError, match=f"there are {len(own)} panels"):
        drawn.plot(ax=given[0])
