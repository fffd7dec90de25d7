"""The first passes: names, constants, states and sets. Each reports its mistakes and lets the next go on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from icthmc_dsl.analysis.by_type import ByType, at_most_one, is_broken
from icthmc_dsl.analysis.dates.dating import define_dating, define_start
from icthmc_dsl.analysis.declarations import Constants, declare, define_constants, define_sets, settle
from icthmc_dsl.analysis.lookups import lookup_file
from icthmc_dsl.analysis.options import Options, Source, with_spread
from icthmc_dsl.analysis.readings import observations
from icthmc_dsl.analysis.replacements import replaced_names, vary_constants
from icthmc_dsl.analysis.scope import Kind, Namespace, Symbol
from icthmc_dsl.analysis.states import is_faulty, number_states
from icthmc_dsl.analysis.suppressions import Suppressions
from icthmc_dsl.analysis.systems.adoption import adopt_system, define_system
from icthmc_dsl.diagnostics import Span
from icthmc_dsl.diagnostics.catalogue import chain as chain_messages
from icthmc_dsl.diagnostics.catalogue import initial as initial_messages
from icthmc_dsl.diagnostics.catalogue import names
from icthmc_dsl.diagnostics.catalogue.prism import unknown_query
from icthmc_dsl.diagnostics.catalogue.systems import no_variables
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import Document
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Node

if TYPE_CHECKING:
    from icthmc_dsl.analysis.prism.imports import Imports
# Lines that name no state and ask nothing, so that they mean the same on a part of the states.
_ONLY_NUMBERS = (st.Import, st.Const, st.Spread, st.Unit, st.Start)


@dataclass(frozen=True, eq=False)
class Setting:
    """All that an analysis takes beside the text."""

    file: str
    constants: Constants
    chain: Chain | None
    options: Options
    replaced: frozenset[str]
    imported: dict[Path, str]
    lookups: dict[st.Lookup, Any] = field(default_factory=dict)  # each file is read once


class Outline(NamedTuple):
    """An analysis up to the states and their sets."""

    document: Document
    setting: Setting
    namespace: Namespace
    by_type: ByType
    imports: "Imports | None"


def outlined(document: Document, setting: Setting, may_be_partial: bool = False) -> Outline:
    file, constants, chain, options = setting.file, setting.constants, setting.chain, setting.options
    namespace = Namespace(
        diagnostics=list(document.diagnostics), suppressions=Suppressions.of(document.comments)
    )
    statements = _adopt(chain, document.statements, file, namespace) if chain else document.statements
    statements = with_spread(statements, options.spread, namespace)
    namespace.statements = statements
    by_type: ByType = defaultdict(list)
    for statement in statements:
        by_type[type(statement)].append(statement)
    declare(statements, namespace)
    imports = _imports(by_type, options, file, setting.imported, constants, namespace)
    _choose_queries(by_type, imports, options, namespace)
    unit = at_most_one(by_type[st.Unit], "unit", namespace)
    dates = at_most_one(by_type[st.Dates], "dates", namespace)
    define_dating(unit, dates, namespace)
    for lookup in by_type[st.Lookup]:
        if setting.lookups.get(lookup) is None:
            setting.lookups[lookup] = namespace.attempt(
                lookup_file, lookup, observations.data_file(lookup, file)
            )
        settle(lookup.name, setting.lookups[lookup], namespace)
    define_constants(by_type[st.Const], constants, namespace, imports.constants if imports else ())
    replaced = setting.replaced | replaced_names(by_type[st.Query])
    adopted = imports.model.definitions.adopt(replaced) if imports else []
    vary_constants(statements, replaced, adopted, namespace)
    if imports and namespace.varied:
        imports.model.definitions.vary(adopted)
    namespace.has_constant_rates = bool(by_type[st.Assume])
    namespace.ties_transitions = any(each.is_per_transition for each in by_type[st.Assume])
    _define_start(by_type, namespace)
    if not chain:
        may_stop = may_be_partial and all(kind in _ONLY_NUMBERS for kind in by_type if by_type[kind])
        still_open = imports.still_open(options.queries) if imports and may_stop else None
        _define_states(by_type, imports, still_open, file, namespace)
    namespace.are_states_numbered = True
    define_sets(by_type[st.Set], namespace)
    return Outline(document, setting, namespace, by_type, imports)


def _imports(
    by_type: ByType,
    options: Options,
    file: str,
    imported: dict[Path, str],
    constants: Constants,
    namespace: Namespace,
) -> "Imports | None":
    stated = [Source.by_ending(Path(file).parent / s.path.text, s.path.span) for s in by_type[st.Import]]
    if not (sources := [*stated, *options.sources]):
        return None
    from icthmc_dsl.analysis.prism.imports import read_imports  # most models never need it

    imports = namespace.attempt(read_imports, sources, imported, constants, namespace)
    namespace.has_broken_import = imports is None
    return imports


def _choose_queries(
    by_type: ByType, imports: "Imports | None", options: Options, namespace: Namespace
) -> None:
    """Those that are not chosen are not analysed, so they need no constants."""
    seen: dict[str, Span] = {}
    for name in (*(imports.names if imports else ()), *(statement.name for statement in by_type[st.Query])):
        if seen.setdefault(name.text, name.span) is not name.span:
            namespace.diagnostics.append(names.duplicate_name(name.span, name.text, seen[name.text]))
    if options.queries is None:
        return
    by_type[st.Query] = [each for each in by_type[st.Query] if each.name.text in options.queries]
    if not (namespace.has_broken_import or is_broken("query", by_type)):
        namespace.diagnostics += [
            unknown_query(name, [*seen]) for name in options.queries if name not in seen
        ]


def _adopt(chain: Chain, statements: Iterable[Node], file: str, namespace: Namespace) -> Sequence[Node]:
    """Declares the chain's states, and returns the statements that do not compete with it."""
    namespace.states = chain.states
    namespace.has_all_states = True
    span = Span(file)
    namespace.symbols = {name: Symbol(Kind.STATE, span, state) for state, name in enumerate(chain.states)}
    named = [(name, Symbol(Kind.SET, span, states)) for name, states in chain.sets.items()]
    named += [(name, Symbol(Kind.FUNCTION, span, Function(each))) for name, each in chain.functions.items()]
    for name, symbol in named:
        if namespace.symbols.setdefault(name, symbol) is not symbol:
            namespace.diagnostics.append(names.duplicate_name(span, name, span))
    kept = []
    for statement in statements:
        if chain.initial and isinstance(statement, st.Initial | st.InitialObserved):
            namespace.diagnostics.append(chain_messages.initial_given_twice(statement.span))
        elif isinstance(statement, st.States | st.Rate | st.Variable | st.Transition | st.Import):
            namespace.diagnostics.append(chain_messages.given_by_matrices(statement.span))
        else:
            kept.append(statement)
    return kept


def _define_start(by_type: ByType, namespace: Namespace) -> None:
    observed = by_type[st.InitialObserved]
    if statement := at_most_one(by_type[st.Start], "start", namespace):
        namespace.attempt(define_start, statement, namespace)
        if observed and namespace.start is not None:
            namespace.diagnostics.append(initial_messages.other_start(statement.span, observed[0].span))
    elif observed or is_broken("start", by_type):
        namespace.start = None


def _define_states(
    by_type: ByType,
    imports: "Imports | None",
    still_open: Expression | None,
    file: str,
    namespace: Namespace,
) -> None:
    if imports or namespace.has_broken_import:
        if imports and (system := namespace.attempt(imports.model.system)):
            imports.model.space = adopt_system(replace(system, explored_while=still_open), by_type, namespace)
    elif by_type[st.Variable] or any(each.keyword == "variable" for each in by_type[st.Broken]):
        define_system(by_type, namespace)
    elif by_type[st.Transition] and not by_type[st.States]:
        namespace.diagnostics.append(no_variables(by_type[st.Transition][0].span, "transition"))
    else:
        namespace.diagnostics += [no_variables(each.span, "transition") for each in by_type[st.Transition]]
        _list_states(by_type, file, namespace)


def _list_states(by_type: ByType, file: str, namespace: Namespace) -> None:
    number_states(by_type[st.States], namespace)
    if is_broken("states", by_type):
        namespace.has_all_states = False
    elif not namespace.states and not any(is_faulty(s, namespace) for s in by_type[st.States]):
        span = by_type[st.States][0].span if by_type[st.States] else Span(file, "", 1, 1, 1)
        namespace.diagnostics.append(chain_messages.no_states(span))
