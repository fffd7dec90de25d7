"""Constants that a run sets, though nothing uses them."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from icthmc_dsl.analysis.outline import Outline
from icthmc_dsl.analysis.states import name_of
from icthmc_dsl.diagnostics import Diagnostic
from icthmc_dsl.diagnostics.catalogue.names import unused_override
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Name, Node
from icthmc_dsl.syntax.traversal import words_in


def unused_overrides(outline: Outline) -> Iterator[Diagnostic]:
    """It goes by the text of all queries, chosen or not. A line on top of PRISM's constant sets it too."""
    document, setting, namespace, _, imports = outline
    statements = (*document.statements, *namespace.statements)  # the second has the `--spread`
    own = {each.name.text: each for each in statements if isinstance(each, st.Const)}
    imported = imports.model.definitions.constants if imports else {}
    params = {name_of(each.name).text: each for each in statements if isinstance(each, st.Param)}
    set_by_run = {composed(str(name)) for name in setting.constants} & {*own, *imported}
    given = set_by_run | (imported.keys() & namespace.symbols.keys())
    given -= {name for name, each in imported.items() if each.value is None} - params.keys()  # PRISM asks
    if imported:  # these may be meant for one of its constants
        given |= (params.keys() | {name for name in own if _is_near(name, imported)}) - imported.keys()
        given -= params.keys() & setting.constants.keys()  # they have a message of their own
    if not given or any(isinstance(each, st.Broken) for each in statements):
        return
    needs = {name: words_in([each.value]) for name, each in own.items()}
    used = words_in(_uses(each) for each in statements if not isinstance(each, st.Const))
    if imports:
        used |= imports.words
        needs = {name: words_in([each.value]) for name, each in imported.items()} | needs
        needs |= {name: words_in([each.value]) for name, each in imports.model.definitions.formulas.items()}
    elif not any(isinstance(each, st.Query) for each in statements):
        return  # they are yet to come
    for name in set_by_run | params.keys():  # the formulas that they replace no longer count
        needs.pop(name, None)
    while reached := used & needs.keys():
        used = used.union(*map(needs.pop, reached))
    if "unused-override" in namespace.suppressions.codes:
        return
    for name in sorted(given - used):
        written = params.get(name) or own.get(name)
        span = name_of(written.name).span if written else imported[name].name.span
        yield unused_override(span, name, written is None, () if name in imported else imported)


def _is_near(name: str, known: Iterable[str]) -> bool:
    """Close enough for a slip of one letter in six, but not for `year` and `wear`."""
    return bool(get_close_matches(name.casefold(), map(str.casefold, known), cutoff=0.9))


def _uses(statement: Node) -> Node | None:
    return (
        statement.amount
        if isinstance(statement, st.Param) and isinstance(statement.name, Name)
        else statement
    )
