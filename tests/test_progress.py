"""Long work is announced in every phase, although none but the engine's jobs reports on itself."""

import sys
import threading

import pytest

import icthmc_dsl as icm
from icthmc_dsl import api, horizon
from icthmc_dsl.cli import main
from icthmc_dsl.constant_rates import ranges
from icthmc_dsl.explanation import extremes
from icthmc_dsl.report import Progress, progress

MODEL = "states a, b\nrate a -> b in [1, 2]\ninitial a = 1\nquery q = P(ever b during [0, infinity])\n"


@pytest.fixture
def wait_for_drawing(monkeypatch):
    """Nothing is drawn until it is called, and then it is as if the phase had taken a minute."""
    is_late, is_drawn = threading.Event(), threading.Event()
    draw = progress._Display._draw

    def late_draw(display, _):
        if is_late.is_set():
            draw(display, 60)
            is_drawn.set()

    def wait():
        is_drawn.clear()
        is_late.set()
        assert is_drawn.wait(60)

    monkeypatch.setattr(progress._Display, "_draw", late_draw)
    monkeypatch.setattr(progress, "SECONDS_TO_LINE", 3)
    monkeypatch.setattr(progress, "TICK_SECONDS", 0.01)
    return wait


@pytest.mark.parametrize(
    ("command", "owner", "name", "phase"),
    [
        ("run", api, "examine", "building its states"),
        ("run", horizon, "least_final", "infinite horizon"),
        ("run", ranges, "narrowed", "constant rates"),
        ("explain", extremes, "make_plan", "explaining"),
    ],
)
def test_a_slow_phase_gets_one_line(
    tmp_path, capsys, monkeypatch, wait_for_drawing, command, owner, name, phase
):
    (tmp_path / "m.icm").write_text(MODEL + "assume constant rates\n")
    work = getattr(owner, name)

    def slowly(*arguments, **options):
        wait_for_drawing()
        return work(*arguments, **options)

    monkeypatch.setattr(owner, name, slowly)
    assert main([command, str(tmp_path / "m.icm"), "--query", "q"]) == 0
    (line,) = (line for line in capsys.readouterr().err.splitlines() if line.startswith("Still running"))
    assert phase in line


def test_a_terminal_gets_a_bar_that_is_erased(capsys, monkeypatch, wait_for_drawing):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with Progress(True, "counting") as shown:
        shown.compiling()
        shown.advance(1, 4)
        wait_for_drawing()
    out, err = capsys.readouterr()
    assert (out, "Compiling" in err, "counting: 01:00 gone  25%" in err, err[-1]) == ("", True, True, "\r")


def test_a_quiet_run_opens_no_display(monkeypatch):
    monkeypatch.setattr(progress._Display, "open", None)
    assert icm.compile(MODEL).run(progress=False)["q"].upper == 1
