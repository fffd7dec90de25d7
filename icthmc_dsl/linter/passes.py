"""The analysis that a run makes, and then the rules."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from icthmc_dsl.analysis import Analysis, examine
from icthmc_dsl.analysis.declarations import Constants
from icthmc_dsl.analysis.options import Options, read_model
from icthmc_dsl.data import Data
from icthmc_dsl.diagnostics import Diagnostic, ModelError, has_errors
from icthmc_dsl.diagnostics.catalogue import warnings
from icthmc_dsl.linter import constraints, horizons, names, observations, states, stiffness, transitions
from icthmc_dsl.linter.dry_run import DryRun, dry_run
from icthmc_dsl.model.specification import Specification

MOST_OF_A_CODE = 20  # more would bury the warnings of other codes


def lint_file(
    path: Path,
    data: Data | None = None,
    constants: Constants | None = None,
    sheet: str | None = None,
    options: Options | None = None,
) -> list[Diagnostic]:
    try:
        text, options = read_model(path, options or Options())
    except ModelError as mistake:
        return mistake.diagnostics
    return lint_text(text, str(path), data, constants, sheet, options)


def lint_text(
    text: str,
    file: str = "<string>",
    data: Data | None = None,
    constants: Constants | None = None,
    sheet: str | None = None,
    options: Options | None = None,
) -> list[Diagnostic]:
    """Those about the text in its order, then those about the table. A `data` line is relative to `file`."""
    analysis = examine(text, file=file, constants=constants, options=options)
    found = list(analysis.diagnostics)
    # In a model with errors, what is unused or unreachable may only seem so.
    if not has_errors(found):
        found += analysis.suppressions.filter(_rules(analysis, data, sheet))
    return _thinned(
        sorted(found, key=lambda each: (each.file != file, each.severity == "note", each.line, each.column))
    )


def _rules(analysis: Analysis, data: Data | None, sheet: str | None) -> Iterator[Diagnostic]:
    specification = analysis.specification
    made = dry_run(specification, data, sheet)
    yield from made.diagnostics
    yield from names.unused(analysis.statements, analysis.imported_names)
    if specification.chain.actions and not _may_record_actions(specification, made, data):
        yield from names.unused_actions(analysis.statements)
    yield from constraints.idle(specification.chain)
    yield from states.unreachable(specification, made.cases, analysis.declarations)
    if analysis.system and specification.chain.space:
        yield from transitions.idle(analysis.system, specification.chain.space, analysis.statements)
    if made.observations and made.problem:
        cohort = made.observations.cohort
        yield from observations.impossible(made.observations, made.problem).values()
        yield from horizons.refusals(made.problem, made.posed)
        yield from stiffness.slow(specification.chain, made.problem, cohort, made.cases)


def _may_record_actions(specification: Specification, made: DryRun, data: Data | None) -> bool:
    """Whether there is a table that names some, or one that could not be read."""
    if made.observations is None:
        return data is not None or specification.data is not None
    return bool(made.observations.summary and made.observations.summary.actions)


def _thinned(found: list[Diagnostic]) -> list[Diagnostic]:
    """Every error, and the first few warnings of each code."""
    kept = []
    by_code = defaultdict(list)
    for each in found:
        by_code[each.code].append(each)
        if each.severity != "warning" or len(by_code[each.code]) <= MOST_OF_A_CODE:
            kept.append(each)
    for code, group in by_code.items():
        if (rest := group[MOST_OF_A_CODE:]) and rest[0].severity == "warning":
            kept.append(warnings.more_warnings(rest[0].span, code, len(rest)))
    return kept
