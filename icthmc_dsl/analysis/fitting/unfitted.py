"""A model with `fit(x)`: analysed at any values, within their limits, or with them as variables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from icthmc_dsl.analysis.completion import completed
from icthmc_dsl.analysis.fitting.chances import chance_formulas
from icthmc_dsl.analysis.fitting.drift import Drift
from icthmc_dsl.analysis.fitting.likelihoods import Readings
from icthmc_dsl.analysis.fitting.marking import Marked, mark
from icthmc_dsl.analysis.fitting.marks import Fitted, variable_name
from icthmc_dsl.analysis.fitting.nodes import WORD, Resolved, Slot, is_fit
from icthmc_dsl.analysis.fitting.posing import formulas_of, initial_numbers, rate_numbers
from icthmc_dsl.analysis.fitting.realisation import Realisation
from icthmc_dsl.analysis.fitting.rewriting import rewritten
from icthmc_dsl.analysis.fitting.signature import signature
from icthmc_dsl.analysis.outline import Outline, Setting, outlined
from icthmc_dsl.analysis.overrides import unused_overrides
from icthmc_dsl.analysis.replacements import replaced_names
from icthmc_dsl.analysis.result import Analysis
from icthmc_dsl.analysis.states import name_of
from icthmc_dsl.analysis.suppressions import Suppressions
from icthmc_dsl.data import Observations
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.diagnostics.catalogue import fit_language as messages
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.fitting import FittedNumber, Posed, Scale
from icthmc_dsl.model.fitting.numbers import deviations_at, rescaled
from icthmc_dsl.model.formulas.expression import Expression, Variable
from icthmc_dsl.model.outputs import BadRow
from icthmc_dsl.model.parameters.coordinates.algebra import Piece, table
from icthmc_dsl.model.parameters.joint import Role
from icthmc_dsl.model.parameters.joint.centre import Centre
from icthmc_dsl.model.parameters.numbers import Numbers
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.model.timeline.clock import with_clock
from icthmc_dsl.model.timeline.problem import Problem, pose
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import Document, parse_request
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.traversal import nodes_in, words_in

# A slope of 0, or a shape of 1, would hide that a rate follows time. This changes no rate by much, and no
# simple number stays one.
_NUDGE = 2**-20 / 3


def examine_unfitted(document: Document, setting: Setting) -> Analysis:
    """The analysis at the starting values. Its specification knows how to fit them."""
    probe = outlined(replace(document, statements=_for_states(document.statements)), setting)
    probe.namespace.diagnostics += unused_overrides(probe._replace(document=document))
    try:
        if any(each.severity == "error" for each in probe.namespace.diagnostics):
            raise ModelError(*probe.namespace.diagnostics)
        marked = mark(document.statements, probe.namespace)
    except ModelError as mistake:
        return _failed(document, probe, mistake.diagnostics)
    unfitted = MarkedModel(replace(document, statements=(), diagnostics=(), sentences=()), setting, marked)
    starts = unfitted.exactly(np.array([each.start for each in marked.numbers]))
    analysis = unfitted.analysed(
        Realisation(starts, keeps_ranges=True, probes=list(map(_probes, marked.numbers)))
    )
    if not marked.numbers:  # each is in an empty loop, or a branch that is never taken
        return replace(analysis, statements=document.statements)
    found = [*probe.namespace.diagnostics, *analysis.diagnostics]
    if not any(each.severity == "error" for each in found):
        found += _open_numbers(analysis.specification.chain, marked)
    return replace(
        analysis,
        diagnostics=_in_order(found, document),
        statements=document.statements,
        _unchecked=replace(analysis._unchecked, unfitted=unfitted),
    )


def _probes(number: FittedNumber) -> tuple[float, ...]:
    """On each side of the start, and of the same sign. One is near, in case the formula allows no more."""
    size = abs(number.start) or 1.0
    above, below = (min(size, abs(end - number.start)) for end in (number.high, number.low))
    return number.start + 0.83 * above, number.start - 0.57 * below, number.start + 0.031 * above


def _for_states(statements: Sequence[ex.Node]) -> tuple[ex.Node, ...]:
    """To find the states, it only matters that a fitted rate or chance is positive."""
    parameters = {name_of(each.name).text for each in statements if isinstance(each, st.Param)}

    def change(node: ex.Node) -> ex.Node | None:
        if isinstance(node, ex.Labelled) and words_in([node.value]) & {WORD, *parameters}:
            return replace(node, value=Resolved(node.value.span, Fraction(1, 2)))
        return Resolved(node.span, Variable(variable_name(0))) if is_fit(node) else None

    def opened(statement: ex.Node) -> ex.Node:
        if isinstance(statement, st.Transition):
            return replace(statement, amount=rewritten(statement.amount, change))
        return rewritten(statement, change) if isinstance(statement, st.Action) else statement

    return tuple(map(opened, statements))


def _failed(document: Document, probe: Outline, mistakes: Sequence[Diagnostic]) -> Analysis:
    """Later passes would only repeat these mistakes, so just the declarations are kept."""
    blank = completed(outlined(replace(document, statements=(), diagnostics=()), probe.setting))
    return replace(
        blank,
        diagnostics=_in_order(mistakes, document),
        statements=document.statements,
        _namespace=probe.namespace,
    )


def _in_order(found: Sequence[Diagnostic], document: Document) -> tuple[Diagnostic, ...]:
    kept = Suppressions.of(document.comments).filter(dict.fromkeys(found))
    return tuple(sorted(kept, key=lambda each: (each.file, each.line, each.column)))


def _open_numbers(chain: Chain, marked: Marked) -> Iterator[Diagnostic]:
    """What the statements leave uncertain or tie, without a range of its own that could show it."""
    fitted = {
        each.span: node.number
        for each in marked.statements
        for node in nodes_in([each])
        if isinstance(node, Fitted)
    }
    has_start = chain.is_initial_observed or any(isinstance(each, st.Initial) for each in marked.statements)
    is_one = len(chain.states) == 1 or (chain.initial and (chain.initial.lower == chain.initial.upper).all())
    if not (has_start or is_one):
        yield messages.needs_initial(marked.numbers[0].span)
    for joint in filter(None, (chain.joint, chain.initial_rule)):
        constraints = [each for each in joint.clauses if each.role in (Role.ZERO, Role.AT_LEAST_ZERO)]
        for clause in constraints:
            for unknown in clause.unknowns.tolist():
                if joint.definition[unknown] < 0:
                    yield messages.needs_estimate(clause.span, f"`{joint.name(unknown)}`")
                    break
                if (k := fitted.get(joint.span(unknown))) is not None:
                    yield messages.constrained(clause.span, marked.numbers[k].name)
                    break
        if constraints and not joint.covariates and (conflict := Centre.of(joint).conflict):
            yield messages.estimates_break_constraint(conflict)


@dataclass(frozen=True, eq=False)
class MarkedModel:
    """An `Unfitted`."""

    _document: Document  # for its comments
    _setting: Setting
    _marked: Marked
    _asked: tuple[str, str] | None = None  # the text and the name of the only query

    @property
    def numbers(self) -> Sequence[FittedNumber]:
        return self._marked.numbers

    @property
    def totals(self) -> Floats:
        return self._marked.totals

    @cached_property
    def outputs(self) -> frozenset[str]:
        stated = (each for each in self._marked.statements if isinstance(each, st.Output))
        fitted = (each for each in stated if any(isinstance(node, Fitted) for node in nodes_in([each])))
        return frozenset(name.text for each in fitted for name in each.components)

    @cached_property
    def signature(self) -> dict[str, Any]:
        return signature(self._symbolic[0], self.numbers, self._symbolic[1])

    def asking(self, text: str, name: str = "query") -> "MarkedModel":
        stated = {each.name.text for each in self._marked.statements if isinstance(each, st.Query)}
        is_new = isinstance(text, str) and "with" in text and text not in stated
        replaced = replaced_names([parse_request(text, "<query>")] if is_new else [])
        setting = replace(self._setting, replaced=self._setting.replaced | replaced)
        return replace(self, _setting=setting, _asked=(text, name))

    def at(self, values: Floats) -> Specification:
        return self._specification(self.analysed(Realisation(self.exactly(values))))

    def drifting(self, values: Floats, covariance: Floats, level: float) -> Specification:
        exact = self.exactly(values)
        drift = Drift(self.numbers, exact, np.asarray(covariance), deviations_at(level))
        return self._specification(self.analysed(Realisation(exact, keeps_ranges=True, drift=drift)))

    def check(self, values: Floats, lower: Floats, upper: Floats) -> None:
        if any(isinstance(node, Slot) for node in nodes_in(self._marked.statements)):
            probes = [tuple(pair[np.isfinite(pair)]) for pair in np.column_stack([lower, upper])]
            self._specification(self.analysed(Realisation(self.exactly(values), probes=probes)))

    def posed(self, observations: Observations, values: Floats) -> Posed:
        symbolic, chances = self._symbolic
        values = rescaled(self.numbers, self.totals, values)
        try:
            readings = Readings.of(symbolic, observations)
            logs, log_likelihoods, is_numeric = readings.numbers(values)
            chain, problem = self._problem(observations, logs, values)
        except (BadRow, ModelError):  # the same mistake under plain numbers is in the user's words
            plain = self.at(values)
            pose(plain.chain, observations.reread(plain), [])
            raise
        nudged = values + _NUDGE * (values == 0)  # a covariance often starts there
        if is_numeric.any() and readings.lacks_vector(nudged):
            observations.reread(self.at(nudged))  # it names the row
        return Posed(
            problem,
            rate_numbers(chain, problem),
            initial_numbers(chain, problem),
            [
                _action_numbers(len(rows.target), own)
                for rows, own in zip(problem.actions, chances, strict=True)
            ],
            log_likelihoods,
            *((is_numeric, readings.at) if is_numeric.any() else ()),
        )

    def _problem(self, observations: Observations, logs: Floats, values: Floats) -> tuple[Chain, Problem]:
        chain = self._symbolic[0].chain
        cohort = replace(observations.cohort, log_likelihood=logs, lower_log_likelihood=None)
        declared = with_clock(cohort, chain).declared
        if any(name in declared and declared[name].grows for name in chain.rate_covariates):
            is_free = [each.scale is not Scale.LOGIT for each in self.numbers]
            values = values + _NUDGE * (values == np.round(values)) * is_free
        used = {*chain.rate_covariates, *chain.initial_covariates}
        constants = {name: float(x) for k, x in enumerate(values) if (name := variable_name(k)) in used}
        chain = replace(chain, constants=constants)
        return chain, pose(chain, cohort, [])[0]

    @cached_property
    def _symbolic(self) -> tuple[Specification, list[dict[int, Expression]]]:
        """Its chain and outputs hold the fitted numbers as covariates. Then each action's formulas."""
        options = replace(self._setting.options, queries=())
        bare = replace(self, _setting=replace(self._setting, options=options, replaced=frozenset()))
        outline = bare._outlined(Realisation())
        stated = outline.by_type.pop(st.Action, [])
        outline.by_type.pop(st.DoLine, None)
        # An action's chances must be numbers, so they are those at the start.
        start = self.at(np.array([each.start for each in self.numbers])) if stated else None
        symbolic = completed(outline).specification
        if start is None:
            return symbolic, []
        actions = start.chain.actions
        symbolic = replace(
            symbolic, chain=replace(symbolic.chain, actions=actions), decisions=start.decisions
        )
        return symbolic, [
            chance_formulas(each, actions[each.name.text], outline.namespace) for each in stated
        ]

    def exactly(self, values: Floats) -> list[Fraction]:
        return [Fraction(repr(value)) for value in rescaled(self.numbers, self.totals, values).tolist()]

    def analysed(self, realisation: Realisation) -> Analysis:
        return completed(self._outlined(realisation))

    def _outlined(self, realisation: Realisation) -> Outline:
        setting = self._setting
        if not realisation.keeps_ranges:
            setting = replace(setting, options=replace(setting.options, spread=None))
        statements = realisation.statements(self._marked.statements)
        outline = outlined(replace(self._document, statements=tuple(statements)), setting)
        namespace, marked = outline.namespace, self._marked
        namespace.fixed_uses |= marked.fixed_uses
        namespace.imported_rates = {k: realisation.of(each) for k, each in marked.imported_rates.items()}
        outline.by_type[st.Param] = [
            each
            for each in outline.by_type[st.Param]
            if realisation.keeps_ranges and name_of(each.name).text not in marked.fitted_parameters
        ]
        return outline

    def _specification(self, analysis: Analysis) -> Specification:
        specification = analysis.specification
        return (
            replace(specification, queries=(analysis.query(*self._asked),)) if self._asked else specification
        )


def _action_numbers(edges: int, formulas: dict[int, Expression]) -> Numbers:
    first = np.zeros(1, dtype=np.int64)
    found = table(
        (1, edges), [Piece(first, first + k, formulas_of(each, {}, 1)) for k, each in formulas.items()]
    )
    return replace(found, number=found.number[0])
