"""Under NUMBA_DISABLE_JIT=1 the engine runs as plain Python, for debuggers and coverage."""

import os
import subprocess
import sys

import icthmc_dsl as icm

MODEL = """
states a, b, c
rate a -> (b, c) in hull((1, 0), (0.5, 2), (0, 1))
rate b -> a in [0.2, 0.4]
rate b -> c in [0, 1]
rate c -> a in [0.5, 1]
rate c -> b in [0.5, 1]
constraint exit(c) <= 1.5
initial a = 1
output y { a: Normal(0, 1), b: Normal(1, 1), c: Normal(2, 1) }
observe y = 1.5 at 0.5
query smoothed = P(b at 0.2)
query far_ahead = P(c at 1e4)
query evidence = log_evidence(data)
"""


def test_the_answers_are_those_of_the_compiled_engine(tmp_path):
    (tmp_path / "model.icm").write_text(MODEL)
    command = [sys.executable, "-W", "error", "-m", "icthmc_dsl.cli", "run", "--format", "csv", "model.icm"]
    plain = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True
    )
    messages = [line for line in plain.stderr.splitlines() if not line.startswith("Still running")]
    assert (plain.returncode, messages) == (0, [])
    assert plain.stdout.splitlines() == icm.compile(MODEL).run().to_csv().splitlines()
