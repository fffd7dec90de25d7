"""A coverage-guided search for input that gives a traceback or hangs. It needs `pip install atheris`.

    python tests/fuzz.py model CORPUS -max_total_time=60    # parser, analysis, linter, formatter and plan
    python tests/fuzz.py table CORPUS -max_total_time=60    # the table reader
    python tests/fuzz.py prism CORPUS -max_total_time=60    # or properties, lookup, fit, queries: a whole run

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
    import hostile_studies

    import icthmc_dsl.api  # the package would import it later, unwatched
    import icthmc_dsl.plan  # noqa: F401


def search_studies(target, corpus, options):
    """An input is the study's number, as one byte, and the text of its damaged file."""
    studies = hostile_studies.STUDIES[target]
    for number, study in enumerate(studies):
        Path(corpus, f"seed{number}").write_bytes(bytes([number]) + study.text.encode())

    def mutate(content, most, seed):
        choose = random.Random(seed).choice
        number = content[0] if content else 0
        text = choose([content[1:].decode(errors="replace"), ""]) or studies[number].text
        damaged = bytes([number]) + studies[number].damage(text, choose).encode()
        return damaged if len(damaged) <= most else content

    def check(content):
        if content:
            hostile_studies.check(studies[content[0]], content[1:].decode(), Path(folder.name))

    folder = tempfile.TemporaryDirectory()
    search(corpus, ["-cross_over=0", "-len_control=0", *options], check, mutate)


def search(corpus, options, check, mutate):
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup([sys.argv[0], corpus, "-timeout=20", *options], check, custom_mutator=mutate)
    atheris.Fuzz()


def main(target, corpus, *options):
    Path(corpus).mkdir(parents=True, exist_ok=True)
    searcher = search_studies if target in hostile_studies.STUDIES else search_one_file
    searcher(target, corpus, options)


def search_one_file(target, corpus, options):
    seeds, parts = {
        "model": (hostile.MODELS, hostile.WORDS),
        "table": (hostile.TABLES, hostile.CELL_PARTS),
    }[target]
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
    search(corpus, options, check, mutate)


if __name__ == "__main__":
    main(*sys.argv[1:])
