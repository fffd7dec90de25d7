"""sympy differentiates a formula. Its expressions are built from the tree, so text never reaches it."""

import operator
from collections.abc import Callable, Collection, Hashable, Sequence
from fractions import Fraction

import sympy
from sympy import Expr, Rational, Symbol

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.formulas.arithmetic import Operator
from icthmc_dsl.model.formulas.expression import (
    STEPS,
    Expression,
    Operation,
    Variable,
    fold,
    operation,
    simplify,
    spelling,
    variables_of,
)
from icthmc_dsl.model.formulas.lookup import LookupTable

_SMOOTH: dict[Operator, Callable[..., Expr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "negate": operator.neg,
    **{name: getattr(sympy, name) for name in ("exp", "log", "sqrt", "sin", "cos")},
}
_ZERO = Fraction(0)


def derivative(expression: Expression, name: str) -> Expression:
    """By that variable. At a kink it is that of one side, and a step counts as flat."""
    if not isinstance(expression, Operation):
        return Fraction(isinstance(expression, Variable) and expression.name == name)
    algebra = Algebra([name], expression.span)
    whole = algebra.read(expression)
    total = whole.diff(algebra.read(Variable(name)))
    for symbol, part in list(algebra.rough.items()):
        total += whole.diff(symbol) * algebra.symbol(_by_branch(part, name))
    return simplify(algebra.written(total))


def _by_branch(part: Operation, name: str) -> Expression:
    span, operands = part.span, part.operands
    first, last = operands[0], operands[-1]

    def either(test: Expression, *branches: Expression) -> Expression:
        return operation(["if"], [test, *(derivative(each, name) for each in branches)], span)

    match part.operators:
        case ("if",):
            return either(*operands)
        case ("abs",):
            return either(
                operation([">="], [first, _ZERO], span), first, operation(["negate"], [first], span)
            )
        case ("min" | "max" as kind,):
            return either(operation(["<=" if kind == "min" else ">="], operands, span), first, last)
        case ("mod",):
            turns = operation(["floor"], [operation(["/"], operands, span)], span)
            return derivative(operation(["-"], [first, operation(["*"], [turns, last], span)], span), name)
    if all(isinstance(each, LookupTable) or each in STEPS for each in part.operators):
        return _ZERO
    raise NotImplementedError(f"the derivative of {part.operators} is not known")


class Algebra:
    """Formulas to sympy's expressions in these variables, and back. Every other part is a symbol."""

    def __init__(self, names: Collection[str], span: Span) -> None:
        self.rough: dict[Symbol, Operation] = {}  # parts in the variables that may have kinks or steps
        self._names = frozenset(names)
        self._span = span
        self._symbols: dict[Hashable, Symbol] = {}
        self._parts: dict[Symbol, Expression] = {}

    def read(self, expression: Expression) -> Expr:
        return fold(expression, lambda leaf: (leaf, self.symbol(leaf)), self._apply)[1]

    def symbol(self, part: Expression) -> Expr:
        if isinstance(part, Fraction):
            return Rational(part.numerator, part.denominator)
        symbol = self._symbols.setdefault(spelling(part), Symbol(f"x{len(self._symbols)}"))
        self._parts.setdefault(symbol, part)
        return symbol

    def _apply(
        self, name: Operator, span: Span, operands: Sequence[tuple[Expression, Expr]]
    ) -> tuple[Expression, Expr]:
        parts, values = zip(*operands, strict=True)
        part = Operation((name,), parts, span)
        is_known = self._names.isdisjoint(variables_of(part))
        if name in (("+", "-", "*", "negate") if is_known else _SMOOTH):
            if name == "^" and values[0].is_Number and values[0] <= 0:  # its logarithm is not real
                values = self.symbol(operation(["+"], [parts[0], _ZERO], span)), values[1]
            return part, _SMOOTH[name](*values)
        if not is_known:
            self.rough[self.symbol(part)] = part
        return part, self.symbol(part)

    def written(self, value: Expr) -> Expression:
        if value.is_Rational:
            return Fraction(int(value.p), int(value.q))
        if value.is_Symbol:
            return self._parts[value]
        if value is sympy.E:
            return operation(["exp"], [Fraction(1)], self._span)
        operands = [self.written(each) for each in value.args]
        name = {sympy.Add: "+", sympy.Mul: "*", sympy.Pow: "^"}.get(value.func) or value.func.__name__.lower()
        if not operands:  # such as an infinity, which sympy makes of a part that has no value
            return operation(["/"], [_ZERO, _ZERO], self._span)
        return operation([name] * max(len(operands) - 1, 1), operands, self._span)
