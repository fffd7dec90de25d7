"""A monitor must agree with a run on the table of its readings."""

import pickle
from datetime import date, datetime

import numpy as np
import pytest

import icthmc_dsl as icm
from icthmc_dsl.runner.live import monitor as monitors

MIXING = """
states a, b, c
rate a -> b in [0.4, 0.6]
rate b -> a in [0.3, 0.5]
rate b -> c in [0.2, 0.3]
rate c -> a in [0.5, 0.7]
output y { a: Normal(0, 1), b: Normal(2, 1), c: Normal(4, 1) }
"""
DYING = MIXING.replace("c -> a", "a -> c")
MODELS = {
    "mixing": MIXING + "initial a = 1",
    "first": MIXING + "start first",
    "partial": MIXING.replace("[0.2, 0.3]", "[0, 0.3]") + "initial a = 1",
    "exact": DYING + "initial a = 1\nexact c",
    "leavable": MIXING + "initial a = 1\nexact c\ncolumns entry: entry",
    "inline": MIXING + "observe y > 1 at 0.25\nobserve state in {a, b} at 7\nobserve y = 2 at 21.25",
    "covariate": MIXING + "covariate x measured\nrate a -> c = 0.2 * x +- 10%\nobserve y > 1 at 7.25",
    "planned": MIXING + "covariate x planned\nrate a -> c = 0.2 * x +- 10%\n# icm: allow doubtful-last",
}
QUERIES = [
    "P(b at last)",
    "P({a, c} at last + h) for h in {0.5, 3}",
    "P(a at max(last - 2, first))",
    "P(b at last | data until last - 1.5)",
    "P(b at last | no data)",
    "P(b at last | from a)",
    "log_evidence(data)",
]


def table_of(rows):
    return {name: [row.get(name) for row in rows] for name in {"y"}.union(*rows)}


def assert_same(live, batch):
    assert np.array_equal(live.status, batch.status)
    for side in ("lower", "upper"):
        assert live[side] == pytest.approx(batch[side], rel=1e-6, abs=1e-6)


@pytest.fixture
def sizes(monkeypatch):
    """The number of rows that each plan of a monitor is made from."""
    seen, pose = [], monitors.pose

    def counting(chain, cohort, *rest):
        seen.append(len(cohort.times))
        return pose(chain, cohort, *rest)

    monkeypatch.setattr(monitors, "pose", counting)
    return seen


@pytest.mark.parametrize("kind", MODELS)
def test_it_agrees_with_a_batch_run(kind, monkeypatch):
    monkeypatch.setattr(monitors, "LEAST_WINDOW", 2)
    model, random, rows, time = icm.compile(MODELS[kind]), np.random.default_rng(1), [], 0.0
    monitor = model.monitor()
    for index in range(90):
        time += random.choice([0, 0.5, 1])
        row = {"time": time, "y": random.choice([random.normal(1, 2), None, ">2", "[0, 1]"])}
        if index % 7 == 6:
            row["state"] = random.choice(["a", "{a, b}", "b"] + ["c"] * 3 * (index > 60 or kind == "partial"))
        if kind in ("covariate", "planned"):
            row["x"] = random.choice([0, 1, 2.5, *[None] * (index > 0)])
        if kind == "leavable":
            row["entry"] = row.get("state") == "c" and index % 2 == 0
        if model.query("log_evidence(data)", table_of([*rows, row])).status == "impossible":
            with pytest.raises(icm.ModelError, match="impossible-reading"):
                monitor.observe(**row)
        else:
            monitor.observe(**row)
            rows.append(row)
        for text in QUERIES if index % 11 == 1 else QUERIES[:1]:
            assert_same(monitor.query(text), model.query(text, table_of(rows)))
    if kind in ("exact", "leavable"):
        assert any(row.get("state") == "c" for row in rows)


def test_the_work_does_not_grow_and_the_status_remembers_the_first_row(sizes):
    model = icm.compile(MODELS["partial"])
    monitor, readings = model.monitor(), np.random.default_rng(2).normal(1, 2, 1500)
    monitor.observe(0.5, state="c")
    for time, y in enumerate(readings, 1):
        monitor.observe(time, y=y)
        if time % 100 == 0:
            assert monitor.query("P(b at last + 1)").status == "partial"
    assert max(sizes) < 300


def test_a_chain_that_never_forgets_uses_the_whole_record(sizes):
    monitor = icm.compile("states a, b\ninitial a in [0.2, 0.3]\ninitial b in [0, 1]").monitor()
    for time in range(300):
        monitor.observe(time)
    result = monitor.query("P(a at last)")
    assert (result.lower, result.upper) == pytest.approx((0.2, 0.3), abs=1e-6)
    assert (result.status, sizes[-1]) == ("ok", 300)


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ({"time": 1, "y": 0}, "time-goes-backwards"),
        ({"time": None}, "missing-time"),
        ({"time": float("inf"), "y": 0}, "unreadable-time"),
        ({"time": 3, "y": "high"}, "unreadable-cell"),
        ({"time": 3, "y": float("inf")}, "unreadable-cell"),
        ({"time": 3, "z": 1}, "unknown-name"),
        ({"time": 3, "state": "d"}, "unknown-value"),
        ({"time": 2, "state": "c"}, "impossible-reading"),
    ],
)
def test_a_rejected_reading_changes_nothing(row, code):
    model = icm.compile(MIXING)
    monitor, untouched = model.monitor(), model.monitor()
    for each in (monitor, untouched):
        each.observe(2, y=1.5, state={"a", "b"})
    with pytest.raises(icm.ModelError) as raised:
        monitor.observe(**row)
    assert [(d.code, str(d.span)) for d in raised.value.diagnostics] == [(code, "<reading>:2")]
    for each in (monitor, untouched):
        each.observe(2, y=0.5)
    assert len(monitor) == 2
    assert repr(monitor.query("log_evidence(data)")) == repr(untouched.query("log_evidence(data)"))


def test_it_answers_before_any_reading_and_survives_pickling():
    model = icm.compile(MODELS["mixing"])
    monitor = model.monitor()
    assert_same(monitor.query("P(b at 1)"), model.query("P(b at 1)"))
    monitor.observe(1, y=2)
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.observe(2, y=3)
    assert_same(monitor.query("P(b at 2)"), model.query("P(b at 2)", {"time": [1, 2], "y": [2, 3]}))


@pytest.mark.parametrize("start", ["first", '"2024-02-27"'])
def test_dates_count_as_in_a_table(start):
    model = icm.compile(f"{MIXING}unit day\nstart {start}")
    times = [date(2024, 2, 28), "2024-03-01", datetime(2024, 3, 1, 12), np.datetime64("2024-03-04")]
    monitor, text = model.monitor(), "P(b at t | data until t) for t in observations"
    for y, time in enumerate(times):
        monitor.observe(time, y=y)
    live, batch = monitor.query(text), model.query(text, {"time": times, "y": range(4)})
    assert_same(live, batch)
    assert live["t"].tolist() == batch["t"].tolist()
    assert "2024-03-04" in repr(live)
    with pytest.raises(icm.ModelError, match="to 2024-03-02 from 2024-03-04"):
        monitor.observe("2024-03-02", y=1)
