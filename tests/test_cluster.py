"""However the work is split, the results are the same to the bit. The cluster is real, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import test_fitted_runs as fitted
from distributed import Client, LocalCluster

import icthmc_dsl as icm
from icthmc_dsl.cli import main
from icthmc_dsl.data import batches
from icthmc_dsl.data.files import csv_file
from icthmc_dsl.engine import execute
from icthmc_dsl.report.spooled import SpooledResults
from icthmc_dsl.runner.cluster import Cluster

CHAIN = """
states a, b, c
covariate z
rate a -> b = 0.3 * exp(z / 4) +- 20%
rate b -> a = 0.2 +- 10%
rate b -> c = 0.1 +- 10%
initial a = 1
function cost { a: 0, b: 1, c: 5 }
output y { a: Normal(0, 1), b: Normal(1, 1), c: Normal(2, 1) }
"""
FILTER = "query filtered = P(b at t | data until t) for t in observations\n"
EVERY_KIND = """
query smoothed = E(cost at t) for t in observations
query ahead = P(c at last + d) <= 0.3 for d in {1, 5}
query evidence = log_evidence(data)
query event = P(a at 1 and not b at 3)
query reached = P(ever c during [1, 9])
query ever = P(ever a during [last, infinity])
query reading = P(y > 1 at last + 1)
query total = E(cost during [last, infinity] discount 0.1)
query wait = E(time until c)
query long_run = P(c at infinity)
query best = likeliest(state at last)
"""
QUIET = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def client():
    icm.compile(CHAIN + FILTER).run(cohort(1, 2))  # or each worker would compile the engine
    with LocalCluster(n_workers=2, threads_per_worker=1, **QUIET) as cluster, Client(cluster) as client:
        yield client


def cohort(subjects, visits):
    """The subjects' rows are interleaved."""
    random, subject = np.random.default_rng(8), np.tile(np.arange(subjects), visits)
    times = np.arange(visits).repeat(subjects) + random.random(len(subject))
    return {"subject": subject, "time": times, "z": subject % 3, "y": random.normal(0.7, 1, len(subject))}


def written(path, columns):
    rows = [columns, *zip(*(column.tolist() for column in columns.values()), strict=True)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return str(path)


def streamed(model, data, **settings):
    return "".join(SpooledResults(model.stream(data, **settings)).to_csv())


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (CHAIN + FILTER + EVERY_KIND, (12, 5)),
        (CHAIN + FILTER, (1, 1100)),
        (CHAIN + "assume constant rates\nquery now = P(b at last)", (3, 3)),
        (
            CHAIN.replace("= 0.3 * exp(z / 4) +- 20%", "in [0.3, 0.3 + z]").replace("+- 10%", "")
            + FILTER
            + EVERY_KIND,
            (6, 3),
        ),
    ],
    ids=["every kind", "one long subject", "constant rates", "some subjects precise"],
)
def test_every_split_gives_the_same_bits(client, text, size):
    model, data = icm.compile(text), cohort(*size)
    alone = model.run(data).to_csv()
    assert model.run(data, jobs=None).to_csv() == model.run(data, jobs=5).to_csv() == alone
    assert model.run(data, client=client).to_csv() == alone
    assert streamed(model, data, client=client) == alone


@pytest.mark.parametrize("form", ["csv", "json", "table"])
def test_the_command_prints_the_same_with_a_scheduler(client, form, tmp_path, capsys):
    (tmp_path / "m.icm").write_text(CHAIN + FILTER)
    command = [
        "run",
        str(tmp_path / "m.icm"),
        "--data",
        written(tmp_path / "d.csv", cohort(40, 6)),
        "--format",
        form,
    ]
    assert main(command) == 0
    local = capsys.readouterr()
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    assert capsys.readouterr() == local


def test_a_late_mistake_keeps_its_line_and_the_old_output(client, tmp_path, capsys):
    data, (model, output) = cohort(40, 3), (tmp_path / "m.icm", tmp_path / "out.csv")
    data["y"] = np.append(data["y"][:-1], "oops")
    model.write_text(CHAIN + FILTER)
    output.write_text("old")
    command = ["run", str(model), "--data", written(tmp_path / "d.csv", data), "--output", str(output)]
    assert main([*command, "--scheduler", client.scheduler.address]) == 1
    assert "d.csv:121" in capsys.readouterr().err
    assert output.read_text() == "old"


@pytest.mark.parametrize(
    "rows",
    [
        "p;01/02/2024;1.250\nq;01/02/2024;0.5\np;03/02/2024;1\nq;25/02/2024 12:30;1\n",
        "p;2024-01-01T00:00+01:00;1\nq;2024-01-01T00:00+02:00;0,5\n",
        "".join(f"p;2024-01-01;{row % 3},{row}5\n" for row in range(300)) + "Zoë;2024-01-02;1\n",
    ],
    ids=["marks and order", "zones", "late accent"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_batch_is_read_as_the_whole_table_is(rows, encoding, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "MOST_ROWS", 1)
    monkeypatch.setattr(csv_file, "_PIECES_IN_BLOCK", 1)
    monkeypatch.setattr(csv_file, "_SAMPLE_BYTES", 20)
    text = CHAIN.replace("covariate z", "const z = 0\nunit day\nstart first") + FILTER
    (path := tmp_path / "d.csv").write_text("subject;time;y\n" + rows, encoding)
    model = icm.compile(text)
    assert len(list(model.stream(path))) == 2
    assert streamed(model, path) == model.run(path).to_csv()


def test_few_tasks_are_in_flight(client):
    tasks = ((number,) for number in range(100))
    assert next(Cluster(client, False).map(abs, tasks)) == 0
    assert next(tasks) == (5,)


def test_brief_work_starts_no_thread(monkeypatch):
    model = icm.compile(CHAIN + FILTER)
    expected = model.run(cohort(2, 3)).to_csv()
    monkeypatch.setattr(sys.modules[execute.__module__], "ThreadPoolExecutor", None)
    assert model.run(cohort(2, 3), jobs=None).to_csv() == expected


def test_a_killed_worker_changes_nothing(client, monkeypatch):
    monkeypatch.setattr(batches, "MOST_ROWS", 200)
    model, data, victim = icm.compile(CHAIN + FILTER), cohort(200, 20), min(client.run(os.getpid).values())

    def killing(stream):
        yield next(stream)
        os.kill(victim, signal.SIGKILL)
        yield from stream

    found = SpooledResults(killing(model.stream(data, client=client)))
    assert "".join(found.to_csv()) == model.run(data).to_csv()
    assert victim not in client.run(os.getpid).values()


@contextmanager
def worker_in(folder, client, first_line):
    """A worker in another process, whose imports look in `folder` first."""
    script = f"""{first_line}
import asyncio, distributed
async def work():
    async with distributed.Worker({client.scheduler.address!r}, host="127.0.0.1", nthreads=1,
                                  dashboard_address="127.0.0.1:0") as worker:
        await worker.finished()
asyncio.run(work())"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            client.wait_for_workers(1, timeout=60)
            yield
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("first_line", "cause"),
    [("import sys; sys.modules['icthmc_dsl'] = None", "cannot import icthmc-dsl"), ("", "has icthmc-dsl")],
    ids=["no package", "other sources"],
)
def test_an_unfit_worker_is_refused_whenever_it_joins(first_line, cause, tmp_path):
    copy = shutil.copytree(Path(icm.__file__).parent, tmp_path / "icthmc_dsl")
    shutil.copytree(str(files("icthmc_dsl.grammar")), copy / "grammar", dirs_exist_ok=True)
    (copy / "new.py").write_text("# a later commit")
    with LocalCluster(n_workers=0, **QUIET) as cluster, Client(cluster, set_as_default=False) as client:
        before_it_joined = Cluster(client, False)
        with worker_in(tmp_path, client, first_line):
            with pytest.raises(icm.ClusterError, match=f"the worker at tcp://127.0.0.1:.* {cause}"):
                icm.compile(CHAIN + FILTER).run(cohort(2, 2), client=client)
            with pytest.raises(icm.ClusterError, match=f"a worker {cause}"):
                next(before_it_joined.map(abs, [(-1,)]))


def test_a_missing_scheduler_or_library_is_a_clear_error(tmp_path, capsys, monkeypatch):
    (tmp_path / "m.icm").write_text("states a\nquery q = P(a at 1)")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        command = [
            "run",
            str(tmp_path / "m.icm"),
            "--scheduler",
            f"tcp://127.0.0.1:{unused.getsockname()[1]}",
        ]
        assert main(command) == 1
        assert "no Dask scheduler answers" in capsys.readouterr().err
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert main(command) == 1
        assert "icthmc-dsl[cluster]" in capsys.readouterr().err


def test_a_fit_and_its_intervals_are_the_same_on_a_cluster(client):
    model = icm.compile(fitted.MODEL + fitted.QUERIES)
    here = model.fit(fitted.TABLE).run().columns["ci_upper"]
    there = model.fit(fitted.TABLE, client=client).stream(fitted.TABLE, client=client)
    assert np.concatenate([each.columns["ci_upper"] for each in there]) == pytest.approx(here, rel=1e-5)
