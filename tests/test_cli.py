import csv
import io
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

from icthmc_dsl.cli import main

MODEL = """states up, down
const most = 2
rate up -> down in [1, most]
initial up = 1
query alive = P(up at last + 1)
"""


@pytest.fixture
def icm(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.icm").write_text(MODEL)
    return lambda *arguments: (main(["run", *arguments]), *capsys.readouterr())


def test_formats_agree(icm):
    status, out, _ = icm("m.icm", "--format", "json", "--set", "most=3", "--tol", "1e-9")
    (row,) = json.loads(out)
    assert status == 0
    assert math.exp(-3) - 1e-9 <= row["lower"] <= math.exp(-3)
    _, out, _ = icm("m.icm", "--format", "csv", "--set", "most=3", "--tol", "1e-9")
    assert list(csv.DictReader(io.StringIO(out))) == [{name: str(cell) for name, cell in row.items()}]


def test_the_table_leaves_out_an_unnamed_subject(icm):
    header, row = (line.split() for line in icm("m.icm")[1].splitlines())
    assert header == ["query", "lower", "upper", "error", "status"]
    assert math.exp(-1) <= float(row[2]) < math.exp(-1) + 2e-6


def test_an_impossible_subject_is_named_and_the_rest_go_on(icm):
    Path("t.csv").write_text("subject,time,state\nrisen,1,down\nplain,1,up\nrisen,2,up\nrisen,3,up\n")
    status, out, err = icm("m.icm", "--data", "t.csv", "--format", "json")
    assert status == 3
    assert [(row["status"], row["lower"] is None) for row in json.loads(out)] == [
        ("impossible", True),
        ("ok", False),
    ]
    assert "subject `risen`" in err
    assert "t.csv:4" in err


def test_a_mistake_shows_its_source_line(icm):
    Path("m.icm").write_text(MODEL.replace("-> down", "-> dwon"))
    status, out, err = icm("m.icm")
    assert (status, out) == (1, "")
    assert "m.icm:3:12" in err
    assert "rate up -> dwon" in err


@pytest.mark.parametrize("arguments", [["absent.icm"], ["."], ["m.icm", "--data", "absent.csv"]])
def test_unreadable_files(icm, arguments):
    status, _, err = icm(*arguments)
    assert status == 1
    assert f"cannot read `{arguments[-1]}`" in err


@pytest.mark.parametrize("option", ["--tol=1e-11", "--tol=x", "--set=most", "--format=xml", "--jobs=0"])
def test_wrong_usage(icm, option):
    with pytest.raises(SystemExit) as stopped:
        icm("m.icm", option)
    assert stopped.value.code == 2


def test_an_interrupt_is_quiet(icm, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("icthmc_dsl.api.Model.run", interrupt)
    assert icm("m.icm") == (130, "", "interrupted\n")


def test_a_closed_pipe_is_quiet(icm):
    Path("m.icm").write_text("states up")
    command = [sys.executable, "-m", "icthmc_dsl.cli", "run", "m.icm"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
