"""The sign of a derivative, from its factors."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import sympy
from sympy import Expr

from icthmc_dsl.analysis.derivatives import Algebra
from icthmc_dsl.analysis.rates.ranges.building import ONE, Builder, Ends, with_one_operator
from icthmc_dsl.model.formulas.expression import Expression, Variable


class Slope(NamedTuple):
    """Formulas with the derivative's sign at each end of a parameter, whatever the others are."""

    at_low: Expression
    at_high: Expression
    root: Expression | None  # the one value at which the sign changes, unless it never does


class Slopes:
    def __init__(
        self, build: Builder, names: Collection[str], is_never_negative: Callable[[Expression], bool]
    ) -> None:
        self._build = build
        self._is_never_negative = is_never_negative
        self._algebra = Algebra(names, build.span)
        self._symbols = {self._algebra.read(Variable(name)) for name in names}

    def of(self, expression: Expression, name: str, ends: Ends) -> Slope | None:
        """None unless at most one factor has an open sign, and that is linear in this parameter alone."""
        whole, symbol = self._algebra.read(expression), self._algebra.read(Variable(name))
        if self._algebra.rough:
            return None
        slope = sympy.factor_terms(sympy.together(whole.diff(symbol)))
        known: list[Expression] = []
        lines: list[Expr] = []
        for factor in self._factors(slope):
            if not factor.free_symbols & self._symbols:
                known.append(self._signed(factor))
            elif self._is_never_negative(self._written(-factor)):
                known.append(-ONE)
            elif not self._is_never_negative(self._written(factor)):
                lines.append(factor)
        sign = self._build("*", *known)
        if not lines:
            return Slope(sign, sign, None)
        line = lines[0].as_poly(symbol) if len(lines) == 1 else None
        if line is None or line.degree() != 1 or lines[0].free_symbols & self._symbols != {symbol}:
            return None
        rise, start = line.all_coeffs()
        low, high = (
            self._build("*", sign, self._signed(rise * self._algebra.symbol(x) + start)) for x in ends
        )
        return Slope(low, high, self._written(-start / rise))

    def _factors(self, slope: Expr) -> list[Expr]:
        """Those that can be negative."""
        found = []
        for factor in sympy.Mul.make_args(slope):
            base, exponent = factor.as_base_exp()
            if exponent.is_Integer and exponent % 2:
                found += [base] if base.is_Add or base == factor else self._factors(base)
        return found

    def _signed(self, value: Expr) -> Expression:
        """A formula of the same sign. `log(time)` gives way to `time`, which has a value at 0."""
        for logarithm in value.atoms(sympy.log):
            line = value.as_poly(logarithm)
            if line is not None and line.degree() == 1:
                rise, start = map(self._written, line.all_coeffs())
                if not self._build.enclosure(rise).holds_zero[0]:
                    build = self._build
                    level = build("exp", build("negate", build("/", start, rise)))
                    return build("*", rise, build("-", self._written(logarithm.args[0]), level))
        return self._written(value)

    def _written(self, value: Expr) -> Expression:
        return self._build.replaced(with_one_operator(self._algebra.written(value)), {})

    def collected(self, expression: Expression) -> Expression:
        return self._written(sympy.factor_terms(self._algebra.read(expression)))

    def coefficients(self, expression: Expression, names: Collection[str]) -> list[Expression] | None:
        """Of these parameters, if the formula is linear in them and no other is in their coefficients."""
        whole = self._algebra.read(expression)
        slopes = [whole.diff(self._algebra.read(Variable(name))) for name in names]
        if self._algebra.rough or any(slope.free_symbols & self._symbols for slope in slopes):
            return None
        return list(map(self._written, slopes))
