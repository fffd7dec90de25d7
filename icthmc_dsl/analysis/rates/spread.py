"""`spread 10%`: a margin on every rate."""

from dataclasses import replace
from fractions import Fraction

from icthmc_dsl.analysis.formulas import constant
from icthmc_dsl.analysis.rates.amounts import percent_factors
from icthmc_dsl.analysis.scope import Namespace, Scope
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import systems
from icthmc_dsl.model.formulas.expression import operate
from icthmc_dsl.model.parameters.joint import Clause, Role
from icthmc_dsl.syntax.statements import Spread


def percent_of(statement: Spread, namespace: Namespace) -> Fraction:
    percent = constant(statement.percent, Scope(namespace))
    if not 0 <= percent <= 100:
        raise ModelError(systems.wrong_spread(statement.percent.span, percent))
    return percent


def widened(clause: Clause, percent: Fraction) -> Clause:
    """An interval grows at both ends, and a single value becomes the estimate."""
    span = clause.value_span
    if clause.role is Role.HULL:
        raise ModelError(systems.spread_on_hull(span))
    if formula := clause.formula:
        scaled = zip(percent_factors(percent, span), (formula.ends[0], formula.ends[-1]), strict=True)
        ends = tuple(operate(["*"], pair, span) for pair in scaled)
        is_single = len(formula.ends) == 1
        estimate = formula.ends[0] if is_single else formula.estimate
        return replace(clause, formula=replace(formula, ends=ends, estimate=estimate), is_spread=is_single)
    forms = tuple(
        tuple(replace(term, coefficient=operate(["*"], [term.coefficient, factor], span)) for term in form)
        for form, factor in zip(
            (clause.forms[0], clause.forms[-1]), percent_factors(percent, span), strict=True
        )
    )
    if len(clause.forms) > 1:
        return replace(clause, forms=forms)
    return replace(clause, forms=forms, estimate=clause.forms[0], is_spread=True)
