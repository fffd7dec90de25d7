"""A coverage-guided search for input that gives a traceback or hangs. It needs `pip install atheris`.

    python tests/fuzz.py model CORPUS -max_total_time=60    # parser, analysis, linter, formatter and plan
    python tests/fuzz.py table CORPUS -max_total_time=60    # the table reader

CORPUS is a folder, which keeps what a search has found for the next. The other options are libFuzzer's.
"""

import random
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["icthmc_dsl"], exclude=["icthmc_dsl.engine"]):
    import hostile

    import icthmc_dsl.api  # the package would import it later, unwatched
    import icthmc_dsl.plan  # noqa: F401


def main(target, corpus, *options):
    seeds, parts = {
        "model": (hostile.MODELS, hostile.WORDS),
        "table": (hostile.TABLES, hostile.CELL_PARTS),
    }[target]
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        Path(corpus, f"seed{number}").write_bytes(seed.encode())

    def mutate(content, most, seed):
        """Changes to whole words get past the parser more often than changes to bytes."""
        if seed % 3 == 0 or not content:
            return atheris.Mutate(content, most)
        return hostile.damaged(content.decode(errors="replace"), random.Random(seed).choice, parts).encode()[
            :most
        ]

    def check(content):
        if target == "model":
            hostile.check_model(content.decode(errors="replace"))
        else:
            hostile.check_table(content, Path(folder.name, "table.csv"))

    folder = tempfile.TemporaryDirectory()
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup([sys.argv[0], corpus, "-timeout=20", *options], check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
