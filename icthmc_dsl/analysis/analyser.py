"""The passes in order. Each reports its mistakes and lets the next go on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from icthmc_dsl.analysis.actions import define_actions
from icthmc_dsl.analysis.dates.dating import define_dating, define_start
from icthmc_dsl.analysis.decisions import do_line
from icthmc_dsl.analysis.declarations import Constants, declare, define_constants, define_sets, settle
from icthmc_dsl.analysis.fitting.nodes import WORD, is_fit
from icthmc_dsl.analysis.garbage import collection_paused
from icthmc_dsl.analysis.lookups import lookup_file
from icthmc_dsl.analysis.options import Options, Source, with_spread
from icthmc_dsl.analysis.queries import query
from icthmc_dsl.analysis.rates.initial_rule import split_off_initial
from icthmc_dsl.analysis.rates.joint import Statements, project
from icthmc_dsl.analysis.rates.spread import percent_of
from icthmc_dsl.analysis.readings import observations
from icthmc_dsl.analysis.readings.outputs import output
from icthmc_dsl.analysis.readings.recodings import recodings
from icthmc_dsl.analysis.replacements import replaced_names, vary_constants
from icthmc_dsl.analysis.scope import Kind, Namespace, Symbol
from icthmc_dsl.analysis.states import is_faulty, number_states
from icthmc_dsl.analysis.suppressions import Suppressions
from icthmc_dsl.analysis.systems.adoption import adopt_system, define_system
from icthmc_dsl.analysis.tables import formula_values, function_values
from icthmc_dsl.analysis.undeclared import once_each
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span, raise_errors
from icthmc_dsl.diagnostics.catalogue import chain as chain_messages
from icthmc_dsl.diagnostics.catalogue import initial as initial_messages
from icthmc_dsl.diagnostics.catalogue import names
from icthmc_dsl.diagnostics.catalogue.actions import average_after_plan
from icthmc_dsl.diagnostics.catalogue.exact import marks_without_exact
from icthmc_dsl.diagnostics.catalogue.prism import unknown_query
from icthmc_dsl.diagnostics.catalogue.systems import no_variables
from icthmc_dsl.diagnostics.catalogue.width import unknown_for_each_state
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.formulas.expression import Expression
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.parameters.joint import layout
from icthmc_dsl.model.queries.compound import AnyQuery
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.model.queries.magnitudes import longest_horizon
from icthmc_dsl.model.queries.questions import AVERAGE, SHARE
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.system import System
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import Document, parse, parse_request
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Node
from icthmc_dsl.syntax.traversal import nodes_in

if TYPE_CHECKING:
    from icthmc_dsl.analysis.prism.imports import Imports

_ByType = defaultdict[type, list[Any]]
# Lines that name no state and ask nothing, so that they mean the same on a part of the states.
_ONLY_NUMBERS = (st.Import, st.Const, st.Spread, st.Unit, st.Start)


@dataclass(frozen=True, eq=False)
class Analysis:
    diagnostics: tuple[Diagnostic, ...]  # in the order of the text
    statements: Sequence[Node]
    suppressions: Suppressions
    _unchecked: Specification  # has gaps where there are errors
    _namespace: Namespace
    skipped: Mapping[str, Diagnostic]  # the imported properties that we cannot answer, and why
    file: str
    _again: Callable[..., "Analysis"] | None = None  # the same text, given further constants to vary

    @property
    def specification(self) -> Specification:
        """Raises ModelError if there are errors."""
        raise_errors(self.diagnostics)
        return self._unchecked

    @property
    def declarations(self) -> dict[str, Span]:
        return {name: symbol.span for name, symbol in self._namespace.symbols.items()}

    @property
    def system(self) -> System | None:
        return self._namespace.system

    @property
    def imported_names(self) -> Iterable[str]:
        return self._namespace.imported.keys()

    @property
    def is_partial(self) -> bool:
        """Whether the search stopped at states that settle the queries. It then serves for nothing else."""
        return self.system is not None and self.system.explored_while is not None

    def whole(self) -> "Analysis":
        return self._again() if self._again and self.is_partial else self

    def ready_for(self, text: str) -> "Analysis":
        """One that can take this query: rates must know which constants a `with` may replace."""
        if not isinstance(text, str) or "with" not in text or text in self.skipped:
            return self
        if any(each.name == text for each in self.specification.queries):
            return self
        namespace = self._namespace
        replaced = replaced_names([parse_request(text, "<query>")]) - namespace.covariates.keys()
        return self._again(replaced=replaced) if self._again and replaced - namespace.varied else self

    def query(self, text: str, name: str = "query") -> AnyQuery:
        """One more query, such as `P(worn at 3)`, or the name of one in the text. Raises ModelError.

        The analysis must be `ready_for` it.
        """
        if not isinstance(text, str):
            raise TypeError(f"a query is text, not a {type(text).__name__}")
        if stated := [each for each in self.specification.queries if each.name == text]:
            return stated[0]
        if text in self.skipped:
            raise ModelError(replace(self.skipped[text], severity="error"))
        namespace = replace(self._namespace.as_declared(), diagnostics=[], undeclared={})
        result = namespace.attempt(query, parse_request(text, "<query>"), name, namespace)
        if result is None:
            raise ModelError(*namespace.diagnostics)
        if mistakes := _averages_after_plans([result], self.specification):
            raise ModelError(*mistakes)
        return result.with_horizon(longest_horizon(self.specification.chain))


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
    return replace(completed(outlined(document, setting, may_be_partial)), _again=again)


def _has_fit(statements: Sequence[Node]) -> bool:
    """A lookup may have that name."""
    is_taken = any(isinstance(each, st.Lookup) and each.name.text == WORD for each in statements)
    return not is_taken and any(map(is_fit, nodes_in(statements)))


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
    by_type: _ByType
    imports: "Imports | None"


def outlined(document: Document, setting: Setting, may_be_partial: bool = False) -> Outline:
    file, constants, chain, options = setting.file, setting.constants, setting.chain, setting.options
    namespace = Namespace(diagnostics=list(document.diagnostics))
    statements = _adopt(chain, document.statements, file, namespace) if chain else document.statements
    statements = with_spread(statements, options.spread, namespace)
    namespace.statements = statements
    by_type: _ByType = defaultdict(list)
    for statement in statements:
        by_type[type(statement)].append(statement)
    declare(statements, namespace)
    imports = _imports(by_type, options, file, setting.imported, constants, namespace)
    _choose_queries(by_type, imports, options, namespace)
    unit = _only(by_type[st.Unit], "unit", namespace)
    dates = _only(by_type[st.Dates], "dates", namespace)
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


def completed(outline: Outline) -> Analysis:
    document, setting, namespace, by_type, imports = outline
    file, options, statements = setting.file, setting.options, namespace.statements
    actions = define_actions(by_type[st.Action], namespace.as_declared())
    varied = {name: float(namespace.symbols[name].value) for name in sorted(namespace.varied)}
    chain = replace(_chain(by_type, setting.chain, namespace), actions=actions, constants=varied)
    if imports:
        chain = replace(chain, sets={**imports.model.sets(), **chain.sets})
    namespace.chain = chain
    declared = namespace.as_declared()
    for function in by_type[st.Function]:
        settle(function.name, namespace.attempt(function_values, function, declared), namespace)
    for each in by_type[st.FunctionFormula]:
        settle(each.name, namespace.attempt(formula_values, each.value, declared), namespace)
    if imports:
        imports.model.chain = chain
    unchecked = _specification(by_type, chain, file, namespace)
    if imports:
        unchecked = replace(
            unchecked, queries=(*imports.queries(options.queries, unchecked), *unchecked.queries)
        )
    if not (by_type[st.Exact] or by_type[st.Broken]):
        namespace.diagnostics += map(marks_without_exact, _entry_marks(unchecked)[:1])
    suppressions = Suppressions.of(document.comments)
    unchecked = replace(unchecked, allowed=frozenset(code for _, _, code in suppressions.allowed))
    if by_type[st.Assume] and not namespace.ties_transitions and chain.has_wide_transitions:
        namespace.diagnostics.append(unknown_for_each_state(by_type[st.Assume][0].span))
    namespace.diagnostics += _averages_after_plans(unchecked.queries, unchecked)
    found = suppressions.filter(dict.fromkeys([*once_each(statements, namespace), *suppressions.mistakes]))
    if unchecked.has_constant_rates:  # ties then count in full
        found = [each for each in found if each.code != "tied-rows"]
    diagnostics = sorted(found, key=lambda d: (d.file != file, d.file, d.line, d.column))
    skipped = imports.skipped if imports else {}
    return Analysis(tuple(diagnostics), statements, suppressions, unchecked, namespace, skipped, file)


def _averages_after_plans(queries: Sequence[AnyQuery], specification: Specification) -> list[Diagnostic]:
    """A `do` line with a loop may be meant to go on for ever, but it has a last time."""
    if "average-after-plan" in specification.allowed:
        return []
    plans = [each for each in specification.decisions if each.loop.bindings]
    return [
        average_after_plan(part.asked.span, plan.name, plan.span.line)
        for plan in plans[:1]
        for query in queries
        for part in query.parts
        if part.asked.kind in (SHARE, AVERAGE)
    ]


def _imports(
    by_type: _ByType,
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
    by_type: _ByType, imports: "Imports | None", options: Options, namespace: Namespace
) -> None:
    """Those that are not chosen are not analysed, so they need no constants."""
    seen: dict[str, Span] = {}
    for name in (*(imports.names if imports else ()), *(statement.name for statement in by_type[st.Query])):
        if seen.setdefault(name.text, name.span) is not name.span:
            namespace.diagnostics.append(names.duplicate_name(name.span, name.text, seen[name.text]))
    if options.queries is None:
        return
    by_type[st.Query] = [each for each in by_type[st.Query] if each.name.text in options.queries]
    if not (namespace.has_broken_import or _is_broken("query", by_type)):
        namespace.diagnostics += [
            unknown_query(name, [*seen]) for name in options.queries if name not in seen
        ]


def _entry_marks(specification: Specification) -> list[Span]:
    marks = [each.span for each in specification.observations if each.is_entry is not None]
    return [specification.columns["entry"].span, *marks] if specification.has_entry_column else marks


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


def _is_broken(keyword: str, by_type: _ByType) -> bool:
    return any(statement.keyword in (keyword, "") for statement in by_type[st.Broken])


def _define_states(
    by_type: _ByType,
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


def _list_states(by_type: _ByType, file: str, namespace: Namespace) -> None:
    number_states(by_type[st.States], namespace)
    if _is_broken("states", by_type):
        namespace.has_all_states = False
    elif not namespace.states and not any(is_faulty(s, namespace) for s in by_type[st.States]):
        span = by_type[st.States][0].span if by_type[st.States] else Span(file, "", 1, 1, 1)
        namespace.diagnostics.append(chain_messages.no_states(span))


def _chain(by_type: _ByType, given: Chain | None, namespace: Namespace) -> Chain:
    spread = _only(by_type[st.Spread], "spread", namespace)
    statements = Statements(
        by_type[st.Param],
        [] if namespace.variables else by_type[st.Rate],
        by_type[st.Initial],
        by_type[st.Constraint],
        by_type[st.Broken],
        (spread and namespace.attempt(percent_of, spread, namespace)) or Fraction(0),
        bool(by_type[st.InitialObserved]),
    )
    with collection_paused():  # it would take a third of the time, to load sympy or to make many blocks
        projection = project(statements, given, namespace)
        rates, edges = layout.rate_rows(projection)
    initial = layout.initial_row(projection)
    exact = given.exact.copy() if given else np.zeros(len(namespace.states), dtype=bool)
    for statement in by_type[st.Exact]:
        namespace.attempt(observations.mark_exact, statement, exact, namespace)
    joint = replace(projection.joint, edges=edges)
    joint, rule = namespace.attempt(split_off_initial, joint) or (joint, None)
    sets = {name: each.value for name, each in namespace.symbols.items() if each.kind is Kind.SET}
    chain = Chain(
        namespace.states, rates, initial, exact, joint, initial_rule=rule, space=namespace.space, sets=sets
    )
    if observed := _only(by_type[st.InitialObserved], "initial observed", namespace):
        if stated := [each for each in projection.joint.clauses if joint.is_initial[each.unknowns].any()]:
            namespace.diagnostics.append(initial_messages.also_observed(stated[0].span, observed.span))
        return replace(chain, is_initial_observed=True)
    return chain


def _specification(by_type: _ByType, chain: Chain, file: str, namespace: Namespace) -> Specification:
    outputs = _outputs(by_type[st.Output], namespace.as_declared())
    observed = (namespace.attempt(observations.observations, s, namespace) for s in by_type[st.Observe])
    data = _only(by_type[st.Data], "data", namespace)
    return Specification(
        chain=chain,
        start=namespace.start,
        outputs=outputs,
        output_spans={name.text: name.span for s in by_type[st.Output] for name in s.components},
        observations=observations.all_alike([each for group in observed for each in group or ()], namespace),
        data=observations.data_file(data, file) if data else None,
        lookups=tuple(observations.data_file(each, file) for each in by_type[st.Lookup]),
        columns=observations.headers(by_type[st.Columns], namespace),
        recodings=recodings(by_type[st.Recode], namespace),
        covariates=namespace.covariates,
        dating=namespace.dating,
        ignored={name.text: name.span for s in by_type[st.Ignore] for name in s.names},
        decisions=tuple(filter(None, (namespace.attempt(do_line, s, namespace) for s in by_type[st.DoLine]))),
        # Last, since a `with` must know every other use of its constant.
        queries=_queries(by_type[st.Query], chain, namespace.as_declared()),
        has_start_line=bool(by_type[st.Start] or by_type[st.InitialObserved]),
        has_constant_rates=bool(_only(by_type[st.Assume], "assume", namespace)),
    )


def _only(statements: Sequence[Node], keyword: str, namespace: Namespace) -> Any:
    namespace.diagnostics += [
        names.duplicate_statement(s.span, keyword, statements[0].span) for s in statements[1:]
    ]
    return statements[0] if statements else None


def _define_start(by_type: _ByType, namespace: Namespace) -> None:
    observed = by_type[st.InitialObserved]
    if statement := _only(by_type[st.Start], "start", namespace):
        namespace.attempt(define_start, statement, namespace)
        if observed and namespace.start is not None:
            namespace.diagnostics.append(initial_messages.other_start(statement.span, observed[0].span))
    elif observed or _is_broken("start", by_type):
        namespace.start = None


def _outputs(statements: Sequence[st.Output], namespace: Namespace) -> tuple[Output, ...]:
    outputs = [namespace.attempt(output, statement, namespace) for statement in statements]
    for statement, value in zip(statements, outputs, strict=True):
        for name in statement.components:
            settle(name, value, namespace)
    return tuple(filter(None, outputs))


def _queries(statements: Sequence[st.Query], chain: Chain, namespace: Namespace) -> tuple[AnyQuery, ...]:
    queries = (namespace.attempt(query, s.request, s.name.text, namespace) for s in statements)
    longest = longest_horizon(chain)
    return tuple(each.with_horizon(longest) for each in queries if each)
