"""Rates and initial probabilities whose formulas are not linear in the parameters."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.rates.amounts import percent_factors
from icthmc_dsl.analysis.rates.linear import parameter_numbers
from icthmc_dsl.analysis.scope import Kind, Scope
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import nonlinear as messages
from icthmc_dsl.diagnostics.catalogue.wording import listing
from icthmc_dsl.model.arrays import Bools, Ints, distinct
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    Variable,
    operate,
    spelling,
    variables_of,
)
from icthmc_dsl.model.formulas.loops import TIME, Frame
from icthmc_dsl.model.parameters.joint import Joint, Linear, Nonlinear, Role, Term
from icthmc_dsl.model.system.conditions import Subscripted
from icthmc_dsl.syntax import statements as st
from icthmc_dsl.syntax.expressions import Name


def is_not_linear(mistake: ModelError) -> bool:
    return [found.code for found in mistake.diagnostics] == ["not-linear"]


def of_amount(amount: st.Fixed | st.Margin | st.Within, frame: Frame, scope: Scope) -> Nonlinear:
    reading, span = replace(scope, reads_parameters=True), amount.span
    if isinstance(amount, st.Fixed):
        return of_formulas([formula(amount.value, reading)], None, frame, scope, span)
    if isinstance(amount, st.Within):
        ends = [formula(end, reading) for end in (amount.interval.low, amount.interval.high)]
        estimate = formula(amount.estimate, reading) if amount.estimate else None
        return of_formulas(ends, estimate, frame, scope, span)
    centre, margin = formula(amount.centre, reading), formula(amount.margin, reading)
    if amount.is_percent:
        ends = [operate(["*"], [factor, centre], span) for factor in percent_factors(margin, span)]
    else:
        ends = [operate([sign], [centre, margin], span) for sign in "-+"]
    return of_formulas(ends, centre, frame, scope, span)


def of_formulas(
    ends: Sequence[Expression], estimate: Expression | None, frame: Frame, scope: Scope, span: Span
) -> Nonlinear:
    reader = _Reader(frame, scope, span)
    every = np.ones(frame.size, dtype=bool)
    read = tuple(reader.read(end, every) for end in ends)
    estimate = None if estimate is None else reader.read(estimate, every)
    growing = frozenset([TIME, *(name for name, each in scope.namespace.covariates.items() if each.grows)])
    return Nonlinear(read, estimate, frame, reader.parameters, growing.difference(frame.values))


def placeholder(frame: Frame) -> tuple[Linear, ...]:
    """The ends of such a clause until the parameters' joint set is known."""
    return tuple((Term.of(Fraction(end), frame),) for end in (0, 1))


class _Reader:
    """Gives each member of a family a name, and finds the parameter behind each name."""

    def __init__(self, frame: Frame, scope: Scope, span: Span) -> None:
        self.parameters: dict[str, Ints] = {}
        self._names: dict[Hashable, str] = {}
        self._frame = frame
        self._scope = Scope(scope.namespace)
        self._span = span

    def read(self, part: Expression, is_taken: Bools) -> Expression:
        """An index need be in its family only in the iterations that take its branch."""
        if isinstance(part, Variable):
            return self._variable(part, is_taken)
        if not isinstance(part, Operation):
            return part
        masks = [is_taken] * len(part.operands)
        if part.operators == ("if",) and variables_of(part.operands[0]) <= self._frame.values.keys():
            holds = np.zeros(len(is_taken), dtype=bool)
            holds[is_taken] = self._frame.take(np.flatnonzero(is_taken)).evaluate(part.operands[0]) != 0
            if not (holds.any() and (is_taken & ~holds).any()):
                return self.read(part.operands[1 if holds.any() else 2], is_taken)
            masks[1:] = holds, is_taken & ~holds
        return replace(part, operands=tuple(map(self.read, part.operands, masks)))

    def _variable(self, variable: Variable, is_taken: Bools) -> Variable:
        indices = variable.indices if isinstance(variable, Subscripted) else ()
        span = variable.span if isinstance(variable, Subscripted) else self._span
        name = Name(span, variable.name)
        if (variable.name in self._frame.values and not indices) or self._scope.kind_of(
            name
        ) is not Kind.PARAMETER:
            return variable
        key = name.text, *map(spelling, indices), is_taken.tobytes() if indices else b""
        text = self._names.setdefault(key, f"{name.text}[{len(self._names)}]" if indices else name.text)
        found = parameter_numbers(
            name, indices, span, self._frame.take(np.flatnonzero(is_taken)), self._scope
        )
        self.parameters[text] = np.full(len(is_taken), found[0] if len(found) else 0)
        self.parameters[text][is_taken] = found
        return Variable(text)


def with_ranges(joint: Joint, parameters: Joint) -> tuple[Joint, list[Diagnostic]]:
    """Each formula's range as the ends of its clause, and the mistakes. See `enclosed`."""
    if not any(clause.formula for clause in joint.clauses):
        return joint, []
    from icthmc_dsl.analysis.rates.ranges.enclosing import enclosed  # sympy is slow to import

    if mistakes := list(_constrained(joint)):
        return joint, mistakes
    return enclosed(joint, parameters)


def _constrained(joint: Joint) -> Iterator[Diagnostic]:
    has_formula = np.zeros(joint.size, dtype=bool)
    for clause in (clause for clause in joint.clauses if clause.formula):
        has_formula[clause.subjects] = True
    for clause in (clause for clause in joint.clauses if clause.role in (Role.AT_LEAST_ZERO, Role.ZERO)):
        for unknown in clause.unknowns[has_formula[clause.unknowns]][:1]:
            yield messages.constrained_formula(
                clause.value_span, joint.name(unknown), joint.span(unknown).line
            )


def formula_ties(joint: Joint, is_uncertain: Bools) -> Iterator[Diagnostic]:
    """A warning for each `param` line that serves several numbers, one of them through a formula."""
    if not len(through_formula := joint.formula_parameters):
        return
    pairs = [np.arange(0)]
    for clause in (clause for clause in joint.clauses if clause.role is Role.BOUNDS):
        subjects = clause.subjects[:, 0]
        if clause.formula:
            pairs += [own * joint.size + subjects for own in clause.formula.parameters.values()]
        for term in (term for form in clause.forms for term in form if not clause.is_plain):
            pairs.append((term.unknowns * joint.size + subjects[term.rows])[term.unknowns >= 0])
    parameter, user = np.divmod(distinct(np.concatenate(pairs)), joint.size)
    is_tying = (np.bincount(parameter, minlength=joint.size) > 1) & is_uncertain
    tying = through_formula[is_tying[through_formula]]
    lines = joint.first_item.searchsorted(joint.definition[tying], side="right")
    for first in tying[np.unique(lines, return_index=True)[1]]:
        users = user[parameter == first]
        names = listing([joint.name(each) for each in users[:8]], total=len(users))
        yield messages.tied_by_formula(joint.span(first), joint.name(first), names)
