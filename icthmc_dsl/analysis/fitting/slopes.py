"""How a formula follows a fitted number. The usual ones need no sympy, which is slow to import."""

from collections.abc import Iterator
from fractions import Fraction

from icthmc_dsl.analysis.fitting.marks import number_named
from icthmc_dsl.model.formulas.expression import Expression, Operation, Variable, simplify, variables_of
from icthmc_dsl.model.outputs import formula as fm
from icthmc_dsl.model.outputs.formula import Formula

_ZERO = Formula(Fraction(0))


def fitted_in(expression: Expression) -> list[int]:
    return sorted(k for name in variables_of(expression) if (k := number_named(name)) is not None)


def _signed(expression: Operation, minus: str) -> Iterator[tuple[bool, Expression]]:
    """Each operand, after whether it is taken away or divides."""
    return zip((name == minus for name in ("", *expression.operators)), expression.operands, strict=True)


def _is_made_of(expression: Operation, *operators: str) -> bool:
    return all(name in operators for name in expression.operators)


def slope(expression: Expression, name: str) -> Formula:
    if not isinstance(expression, Operation) or name not in variables_of(expression):
        return Formula(Fraction(expression == Variable(name)))
    if _is_made_of(expression, "+", "-"):
        terms = ((minus, slope(term, name)) for minus, term in _signed(expression, "-"))
        return _sum([-term if minus else term for minus, term in terms])
    if _is_made_of(expression, "negate"):
        return -slope(expression.operands[0], name)
    if _is_made_of(expression, "*", "/"):
        operands = expression.operands
        (place, divides), *others = (
            (k, divides)
            for k, (divides, each) in enumerate(_signed(expression, "/"))
            if name in variables_of(each)
        )
        if not (others or divides):
            inner = slope(operands[place], name).expression
            changed = (*operands[:place], inner, *operands[place + 1 :])
            return Formula(Operation(expression.operators, changed, expression.span))
    from icthmc_dsl.analysis.derivatives import derivative

    return Formula(derivative(expression, name))


def log_slope(expression: Expression, name: str) -> Formula:
    """Of the logarithm, factor by factor, so that it keeps a value where another factor is 0."""
    if name not in variables_of(expression):
        return _ZERO
    whole = Formula(expression)
    if not isinstance(expression, Operation):
        return 1 / whole
    first, *rest = expression.operands
    if _is_made_of(expression, "*", "/"):
        terms = ((divides, log_slope(each, name)) for divides, each in _signed(expression, "/"))
        return _sum([-term if divides else term for divides, term in terms])
    match expression.operators:
        case ("exp",):
            return slope(first, name)
        case ("if",):
            return fm.call("if", Formula(first), *(log_slope(branch, name) for branch in rest))
        case ("^",):
            base, exponent = Formula(first), Formula(rest[0])
            by_base = [exponent * log_slope(first, name)] * (name in variables_of(first))
            by_exponent = [slope(rest[0], name) * unless_zero(base, fm.log(base))]
            return _sum(by_base + by_exponent * (name in variables_of(rest[0])))
    return unless_zero(whole, slope(expression, name) / whole)


def unless_zero(test: Formula, value: Formula) -> Formula:
    return fm.call("if", fm.call("=", test, 0), 0, value)


def _sum(terms: list[Formula]) -> Formula:
    return fm.total([term for term in terms if simplify(term.expression) != 0])


def factors(expression: Expression) -> Iterator[Expression]:
    """What must keep its sign for the whole to keep its own."""
    if isinstance(expression, Operation) and _is_made_of(expression, "*", "/", "if", "^", "sqrt"):
        operands = expression.operands
        head = expression.operators[0]
        chosen = operands[1:] if head == "if" else operands[:1] if head == "^" else operands
        yield from (factor for operand in chosen for factor in factors(operand))
    else:
        yield expression
