"""`icm lint` as a whole process, against the import of numba, and on large models."""

import compileall
import tempfile
from pathlib import Path

from command import python
from timing import Timing

ROOT = Path(__file__).parents[2]
FAMILY = """states q[0..99999]
rate q[i] -> q[i + 1] in [1, 2] for i in 0..99998
rate q[i] -> q[i - 1] in [2, 3] for i in 1..99999
initial q[0] = 1
query full = P(q[99999] at 10)
"""


def long_model(states=2500):
    """10,000 lines: a declaration and three rates for each state, less two rates, and two more lines."""
    lines = [f"states s{i}" for i in range(states)]
    lines += [
        f"rate s{i} -> s{(i + k) % states} in [0.{k}, {i + 1}]" for i in range(states) for k in (1, 2, 3)
    ]
    return "\n".join([*lines[:-2], "initial s0 = 1", "query p = P(s1 at 0.001)"])


def process(name, *arguments):
    return Timing(name, min(python(*arguments).seconds for _ in range(5)), None)


def main():
    compileall.compile_dir(ROOT / "icthmc_dsl", quiet=1)
    peer = process("import numba", "-c", "import numba")
    print(f"{peer.name}: {peer.seconds:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        models = {name: ROOT / "examples" / name for name in ("pump.icm", "disease.icm")}
        for name, text in (("10,000 lines", long_model()), ("100,000 states", FAMILY)):
            models[name] = Path(folder, f"{len(models)}.icm")
            models[name].write_text(text)
        for name, path in models.items():
            ours = process(name, "-m", "icthmc_dsl.cli", "lint", "--strict", path)
            print(f"{name}: {ours.seconds:.2f} s, {ours.seconds / peer.seconds:.2f} times {peer.name}")


if __name__ == "__main__":
    main()
