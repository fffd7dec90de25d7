"""The way from a model's text to its analysis."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from icthmc_dsl.analysis.completion import completed
from icthmc_dsl.analysis.declarations import Constants
from icthmc_dsl.analysis.fitting.nodes import WORD, is_fit
from icthmc_dsl.analysis.options import Options
from icthmc_dsl.analysis.outline import Setting, outlined
from icthmc_dsl.analysis.overrides import unused_overrides
from icthmc_dsl.analysis.result import Analysis
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.syntax import parse
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Node
from icthmc_dsl.syntax.traversal import nodes_in


def analyse(
    text: str, *, file: str = "<text>", constants: Constants | None = None, chain: Chain | None = None
) -> Specification:
    """Like `examine`, but raises ModelError with every mistake."""
    return examine(text, file=file, constants=constants, chain=chain).specification


def examine(
    text: str,
    *,
    file: str = "<text>",
    constants: Constants | None = None,
    chain: Chain | None = None,
    options: Options | None = None,
    replaced: frozenset[str] = frozenset(),
    may_be_partial: bool = False,
    imported: dict[Path, str] | None = None,
) -> Analysis:
    """`constants` override `const` lines. `chain` gives the states and rates, and the text the rest.

    `replaced` has the names after `with` in queries that are yet to come.
    `imported` has the texts of files as they were first read.
    """
    imported = {} if imported is None else imported
    constants = dict(constants or {})
    again = partial(
        examine, text, file=file, constants=constants, chain=chain, options=options, imported=imported
    )
    document = parse(text, file)
    setting = Setting(file, constants, chain, options or Options(), replaced, imported)
    if WORD in text and _has_fit(document.statements):
        from icthmc_dsl.analysis.fitting.unfitted import examine_unfitted  # it analyses the text again

        return replace(examine_unfitted(document, setting), _again=again)
    outline = outlined(document, setting, may_be_partial)
    outline.namespace.diagnostics += unused_overrides(outline)
    return replace(completed(outline), _again=again)


def _has_fit(statements: Sequence[Node]) -> bool:
    """A lookup may have that name."""
    is_taken = any(isinstance(each, st.Lookup) and each.name.text == WORD for each in statements)
    return not is_taken and any(map(is_fit, nodes_in(statements)))
