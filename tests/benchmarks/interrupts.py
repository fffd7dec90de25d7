"""How long a busy process takes to exit after Ctrl-C: `python tests/benchmarks/interrupts.py`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).parents[1]))

from test_interrupts import BUSY, CALLS, interrupt

if __name__ == "__main__":
    for work in BUSY:
        for caller in CALLS:
            with TemporaryDirectory() as folder:
                print(f"{work}, {caller}: {interrupt(work, caller, Path(folder))[2]:.2f} s", flush=True)
