"""One number of an output: plain, an interval with or without an estimate, or a formula in `param`s."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from icthmc_dsl.analysis.formulas import formula
from icthmc_dsl.analysis.rates import amounts, nonlinear
from icthmc_dsl.analysis.scope import AlreadyReported, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import names, outputs
from icthmc_dsl.model.formulas.expression import Expression, Variable, operate, variables_of
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.model.outputs import FINITE, BadRow, Rule, Varying
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.families import AT_LEAST_ONE, AT_MOST_ONE, CHANCE, NOT_NEGATIVE, PROBABILITY
from icthmc_dsl.model.outputs.varying import Stated
from icthmc_dsl.model.parameters.joint import Clause, Joint, Nonlinear, Role
from icthmc_dsl.syntax.expressions import Call, Interval, Labelled, Named, Node, Vector
from icthmc_dsl.syntax.statements import Fixed, Margin, Within


class Ends(NamedTuple):
    """Each is a `Parameter` or a `Varying`."""

    low: Any
    high: Any
    is_uncertain: bool
    checks: tuple[Varying, ...]  # that await the covariates
    formulas: tuple[Expression, Expression]


def is_interval(node: Node) -> bool:
    return isinstance(node, Vector | Margin | Within)


def plain(node: Node, name: str, rule: Rule, frame: Frame, scope: Scope) -> Any:
    """Where nothing may be uncertain."""
    if is_interval(node):
        raise ModelError(outputs.misplaced_interval(node.span, name))
    return _number(formula(node, scope.with_covariates()), node.span, name, rule, frame, scope)


def ends(node: Node, name: str, rule: Rule, frame: Frame, scope: Scope) -> Ends:
    scope = replace(scope.with_covariates(), reads_parameters=True)
    amount = _amount(node)
    low, high = amounts.ends(amount, frame, scope)
    spans = [node.span] * 2
    gaps: dict[str, Expression] = {}  # that must not be negative
    if isinstance(amount, Margin):
        gaps["a margin"] = formula(amount.margin, scope)
        if rule in (PROBABILITY, NOT_NEGATIVE):  # as the margin of a rate stops at 0
            low = operate(["max"], [low, Fraction(0)], node.span)
        if rule in (PROBABILITY, CHANCE):
            high = operate(["min"], [high, Fraction(1)], node.span)
    elif isinstance(amount, Within):
        spans = [amount.interval.low.span, amount.interval.high.span]
        pairs = {"an interval's upper end minus its lower end": [high, low]}
        if amount.estimate:
            estimate = formula(amount.estimate, scope)
            pairs = {
                "an estimate minus its lower end": [estimate, low],
                "an upper end minus its estimate": [high, estimate],
            }
        gaps = {what: operate(["-"], pair, node.span) for what, pair in pairs.items()}
    least = _number(low, spans[0], name, rule, frame, scope)
    most = _number(high, spans[1], name, rule, frame, scope, side=1)
    checks = (_number(gap, node.span, what, NOT_NEGATIVE, frame, scope) for what, gap in gaps.items())
    awaiting = tuple(each for each in checks if isinstance(each, Varying) and each.covariates)
    return Ends(least, most, is_interval(node) or _has_parameters(least), awaiting, (low, high))


def of_parameter(unknown: int, span: Span, scope: Scope) -> tuple[Varying, Varying]:
    """The two ends of one `param`."""
    name = scope.namespace.parameters[unknown]
    sides = (Stated(Variable(name), {}, {name: np.array([unknown])}, side) for side in (0, 1))
    low, high = (_checked(Varying(s.expression, (), {}, f"`{name}`", FINITE, span, s), scope) for s in sides)
    return low, high


def _amount(node: Node) -> Fixed | Margin | Within:
    if isinstance(node, Margin | Within):
        return node
    if not isinstance(node, Vector):
        return Fixed(node.span, node)
    return Within(node.span, Interval(node.span, *interval_ends(node)))


def interval_ends(node: Node) -> tuple[Node, Node]:
    if not isinstance(node, Vector):
        return node, node
    if len(node.items) != 2 or any(isinstance(item, Vector) for item in node.items):
        raise ModelError(names.wrong_form(node.span, "a number, or an interval such as `[0.1, 0.3]`"))
    return node.items[0], node.items[1]


def at_estimates(node: Any) -> Any:
    """A family as written, with each estimate in place of its interval."""
    match node:
        case Margin():
            return node.centre
        case Within():
            return node.estimate
        case Named():
            return replace(node, value=at_estimates(node.value))
        case Labelled():
            return replace(node, label=at_estimates(node.label), value=at_estimates(node.value))
        case Vector():
            return replace(node, items=tuple(map(at_estimates, node.items)))
        case Call():
            return replace(node, arguments=tuple(map(at_estimates, node.arguments)))
    return node


def _has_parameters(number: Any) -> bool:
    return isinstance(number, Varying) and number.stated is not None


def _number(
    expression: Expression, span: Span, name: str, rule: Rule, frame: Frame, scope: Scope, side: int = 0
) -> Any:
    used = variables_of(expression)
    by_state = {key: values for key, values in frame.values.items() if key in used}
    if used and scope.reads_parameters and scope.namespace.parameters:
        read = nonlinear.of_formulas([expression], None, frame, scope, span)
        (expression,) = read.ends
        if read.parameters:
            stated = Stated(expression, by_state, read.parameters, side)
            return _checked(
                Varying(expression, tuple(sorted(read.covariates)), {}, name, rule, span, stated), scope
            )
    if covariates := tuple(sorted(variables_of(expression) - frame.values.keys())):
        return Varying(expression, covariates, by_state, name, rule, span)
    value = np.float64(expression) if isinstance(expression, Fraction) else frame.evaluate(expression)
    if not rule.holds(value):
        wrong = next(each for each in np.ravel(value) if not rule.holds(each))
        raise ModelError(outputs.bad_parameter(span, name, rule.requirement, wrong))
    return value


def _checked(number: Varying, scope: Scope) -> Varying:
    chain = scope.namespace.chain
    assert chain and chain.joint
    number = over_parameters(number, chain.joint)
    try:
        if not number.covariates:
            number.at({})
    except BadRow as bad:
        raise ModelError(outputs.bad_for_some_parameters(number.span, bad.cause)) from None
    return number


def over_parameters(number: Varying, joint: Joint) -> Varying:
    """With the end of its formula's range, over the `param`s of the joint set, as its value."""
    if not (stated := number.stated):
        return number
    from icthmc_dsl.analysis.rates.ranges.enclosing import enclosed  # sympy is slow to import

    frame = Frame(len(next(iter(stated.unknowns.values()))), dict(stated.by_state))
    whole = Nonlinear((stated.expression,), None, frame, stated.unknowns)
    subjects = np.zeros((frame.size, 1), dtype=np.int64)
    clause = Clause(
        Role.BOUNDS, number.span, number.span, subjects, nonlinear.placeholder(frame), formula=whole
    )
    found, mistakes = enclosed(replace(joint, clauses=(clause,)), joint)
    if found.clauses[0] is clause:
        raise ModelError(*mistakes) if mistakes else AlreadyReported
    (term,) = found.clauses[0].forms[stated.side]
    used = variables_of(term.coefficient)
    by_state = {name: values for name, values in term.frame.values.items() if name in used}
    return replace(number, expression=term.coefficient, by_state=by_state)


def total_checks(probabilities: Sequence[Ends], span: Span, scope: Scope) -> tuple[Varying, ...]:
    """The probabilities must be able to add up to 1, whatever the `param`s. Returns what awaits rows."""
    checks = [each for own in probabilities for each in own.checks]
    for place, rule in enumerate((AT_MOST_ONE, AT_LEAST_ONE)):
        numbers = [own[place] for own in probabilities]
        if any(map(_has_parameters, numbers)):
            stated, covariates = _sum(numbers, 1 - place)
            total = Varying(
                stated.expression, covariates, {}, "the sum of the probabilities", rule, span, stated
            )
            checks.append(_checked(total, scope))
    return tuple(each for each in checks if each.covariates)


def _sum(numbers: Sequence[Any], side: int) -> tuple[Stated, tuple[str, ...]]:
    """Each number has its own names for loop variables and `param`s."""
    by_state: dict[str, Any] = {}
    unknowns: dict[str, Any] = {}

    def named(values: Any, among: dict[str, Any], kind: str) -> fm.Formula:
        if among is by_state and np.ptp(values) == 0:
            return fm.Formula.of(np.ravel(values)[0])
        name = next((n for n, each in among.items() if np.array_equal(each, values)), f"{kind} {len(among)}")
        among[name] = values
        return fm.Formula.named(name)

    def term(number: Any) -> fm.Formula:
        if not isinstance(number, Varying):
            return named(number, by_state, "loop")
        own = number.as_stated
        values = {name: fm.Formula.named(name) for name in number.covariates}
        values |= {name: named(each, by_state, "loop") for name, each in own.by_state.items()}
        values |= {name: named(each, unknowns, "param") for name, each in own.unknowns.items()}
        return fm.substituted(own.expression, values)

    expression = fm.total(list(map(term, numbers))).expression
    covariates = sorted({name for each in numbers if isinstance(each, Varying) for name in each.covariates})
    return Stated(expression, by_state, unknowns, side), tuple(covariates)
