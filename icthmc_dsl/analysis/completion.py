"""The passes after the outline: the chain, its outputs, the observations and the queries."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis.actions import define_actions
from icthmc_dsl.analysis.by_type import ByType, at_most_one
from icthmc_dsl.analysis.checks import check_whole
from icthmc_dsl.analysis.decisions import do_line
from icthmc_dsl.analysis.declarations import settle
from icthmc_dsl.analysis.garbage import collection_paused
from icthmc_dsl.analysis.outline import Outline
from icthmc_dsl.analysis.queries import query
from icthmc_dsl.analysis.rates.initial_rule import split_off_initial
from icthmc_dsl.analysis.rates.joint import Statements, project
from icthmc_dsl.analysis.rates.spread import percent_of
from icthmc_dsl.analysis.readings import observations
from icthmc_dsl.analysis.readings.outputs import output
from icthmc_dsl.analysis.readings.recodings import recodings
from icthmc_dsl.analysis.result import Analysis
from icthmc_dsl.analysis.scope import Kind, Namespace
from icthmc_dsl.analysis.tables import formula_values, function_values
from icthmc_dsl.analysis.undeclared import once_each
from icthmc_dsl.diagnostics.catalogue import initial as initial_messages
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.parameters.joint import layout
from icthmc_dsl.model.queries.compound import AnyQuery
from icthmc_dsl.model.queries.magnitudes import longest_horizon
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.syntax import statements as st


def completed(outline: Outline) -> Analysis:
    _, setting, namespace, by_type, imports = outline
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
    suppressions = namespace.suppressions
    unchecked = replace(unchecked, allowed=suppressions.codes)
    namespace.diagnostics += check_whole(unchecked, by_type, namespace)
    found = suppressions.filter(dict.fromkeys([*once_each(statements, namespace), *suppressions.mistakes]))
    if unchecked.has_constant_rates:  # ties then count in full
        found = [each for each in found if each.code != "tied-rows"]
    diagnostics = sorted(found, key=lambda d: (d.file != file, d.file, d.line, d.column))
    skipped = imports.skipped if imports else {}
    return Analysis(tuple(diagnostics), statements, suppressions, unchecked, namespace, skipped, file)


def _chain(by_type: ByType, given: Chain | None, namespace: Namespace) -> Chain:
    spread = at_most_one(by_type[st.Spread], "spread", namespace)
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
    if observed := at_most_one(by_type[st.InitialObserved], "initial observed", namespace):
        if stated := [each for each in projection.joint.clauses if joint.is_initial[each.unknowns].any()]:
            namespace.diagnostics.append(initial_messages.also_observed(stated[0].span, observed.span))
        return replace(chain, is_initial_observed=True)
    return chain


def _specification(by_type: ByType, chain: Chain, file: str, namespace: Namespace) -> Specification:
    outputs = _outputs(by_type[st.Output], namespace.as_declared())
    observed = (namespace.attempt(observations.observations, s, namespace) for s in by_type[st.Observe])
    data = at_most_one(by_type[st.Data], "data", namespace)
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
        has_constant_rates=bool(at_most_one(by_type[st.Assume], "assume", namespace)),
    )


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
