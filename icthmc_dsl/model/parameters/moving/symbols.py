"""Polynomials with exact coefficients, whose variables (the *atoms*) are formulas.

What cancels here is exactly 0 at all times, which interval arithmetic could not show.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from math import prod

import numpy as np

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.arithmetic import meant_by
from icthmc_dsl.model.formulas.expression import (
    Expression,
    Operation,
    evaluate,
    operation,
    simplify,
    spelling,
    with_variables,
)
from icthmc_dsl.model.formulas.margins import with_margin_outside
from icthmc_dsl.model.parameters.joint import Term
from icthmc_dsl.records import dataclass

Monomial = tuple[int, ...]  # atoms in ascending order, each as often as its power


@dataclass(frozen=True)
class Symbolic:
    terms: tuple[tuple[Monomial, Fraction], ...] = ()  # by degree, so that the last leads

    @classmethod
    def of(cls, terms: Iterable[tuple[Monomial, Fraction]]) -> "Symbolic":
        sums: dict[Monomial, Fraction] = {}
        for monomial, factor in terms:
            sums[monomial] = sums[monomial] + factor if monomial in sums else factor
        return cls(tuple(sorted((term for term in sums.items() if term[1]), key=lambda t: (len(t[0]), t[0]))))

    @classmethod
    def number(cls, value: Fraction | int) -> "Symbolic":
        return cls.of([((), Fraction(value))])

    @classmethod
    def total(cls, parts: Iterable["Symbolic"]) -> "Symbolic":
        return cls.of(term for part in parts for term in part.terms)

    @property
    def is_number(self) -> bool:
        return not any(monomial for monomial, _ in self.terms)

    @property
    def scaled(self) -> "Symbolic":
        """With the same sign, and equal for all its positive multiples."""
        return Symbolic(tuple((monomial, factor / abs(self.terms[-1][1])) for monomial, factor in self.terms))

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __neg__(self) -> "Symbolic":
        return Symbolic(tuple((monomial, -factor) for monomial, factor in self.terms))

    def __add__(self, other: "Symbolic") -> "Symbolic":
        return Symbolic.total([self, other])

    def __sub__(self, other: "Symbolic") -> "Symbolic":
        return self + -other

    def __mul__(self, other: "Symbolic") -> "Symbolic":
        return Symbolic.of((tuple(sorted(m + n)), a * b) for m, a in self.terms for n, b in other.terms)

    def quotient(self, divisor: "Symbolic") -> "Symbolic | None":
        """None unless it divides exactly."""
        lead, lead_factor = divisor.terms[-1]
        rest = self
        terms = []
        while rest:
            monomial, factor = rest.terms[-1]
            if Counter(lead) - Counter(monomial):
                return None
            terms.append((tuple((Counter(monomial) - Counter(lead)).elements()), factor / lead_factor))
            rest -= Symbolic((terms[-1],)) * divisor
        return Symbolic.of(terms)


ZERO, ONE = Symbolic(), Symbolic.number(1)


class Atoms:
    """Formulas that are written alike are one atom, wherever they stand."""

    def __init__(self) -> None:
        self._formulas: list[tuple[Expression, Span]] = []
        self._numbers: dict[Hashable, int] = {}
        self._reciprocals: set[int] = set()

    def of_entry(self, term: Term, entry: int, span: Span) -> Symbolic:
        loop = {name: meant_by(float(column[entry])) for name, column in term.frame.values.items()}
        formula = with_variables(with_margin_outside(term.coefficient), lambda x: loop.get(x.name, x))
        return self._factored(simplify(formula), span)

    def ratio(self, above: Symbolic, below: Symbolic) -> Symbolic:
        if (exact := above.quotient(below)) is not None:
            return exact
        lead = Symbolic.number(1 / below.terms[-1][1])
        span = self._formulas[below.terms[-1][0][0]][1]
        reciprocal = self._atom(
            operation(["/"], [Fraction(1), self.sum_formula(below * lead, span)], span), span
        )
        self._reciprocals.update(reciprocal.terms[0][0])
        return above * lead * reciprocal

    def has_quotient(self, monomial: Monomial) -> bool:
        """Whether it came from `ratio`, and so may have a pole where the model's own formulas have none."""
        return not self._reciprocals.isdisjoint(monomial)

    def span(self, monomial: Monomial) -> Span | None:
        return self._formulas[monomial[0]][1] if monomial else None

    def sum_formula(self, polynomial: Symbolic, span: Span) -> Expression:
        terms = [operation(["*"], [factor, self.formula(m)], span) for m, factor in polynomial.terms]
        return operation(["+"] * (len(terms) - 1), terms, span)

    def formula(self, monomial: Monomial) -> Expression:
        if not monomial:
            return Fraction(1)
        factors, spans = zip(*(self._formulas[atom] for atom in monomial), strict=True)
        return operation(["*"] * (len(factors) - 1), factors, spans[0])

    def _factored(self, formula: Expression, span: Span) -> Symbolic:
        """Sums stay whole, since their parts may be far larger than they are."""
        match formula:
            case Fraction():
                return Symbolic.number(formula)
            case Operation(operators=("negate",)):
                return -self._factored(formula.operands[0], span)
            case Operation() if set(formula.operators) == {"*"}:
                return prod((self._factored(operand, span) for operand in formula.operands), start=ONE)
        return self._atom(formula, span)

    def _atom(self, formula: Expression, span: Span) -> Symbolic:
        number = self._numbers.setdefault(spelling(formula), len(self._formulas))
        if number == len(self._formulas):
            self._formulas.append((formula, span))
        return Symbolic((((number,), Fraction(1)),))


class Instants:
    """The values of polynomials at some values of time and the covariates. Raises ModelError."""

    def __init__(self, atoms: Atoms, values: Mapping[str, Floats]) -> None:
        self._atoms = atoms
        self._values = values
        self._known: dict[int, Floats] = {}
        self.size = len(next(iter(values.values())))

    def take(self, places: Ints) -> "Instants":
        return Instants(self._atoms, {name: column[places] for name, column in self._values.items()})

    def exactly(self, polynomial: Symbolic) -> Fraction:
        """At the first instant. Only the atoms are rounded, so what is equal as a polynomial stays equal."""
        terms = (c * prod(Fraction(self._atom(a)[0]) for a in m) for m, c in polynomial.terms)
        return sum(terms, Fraction())

    def terms(self, polynomial: Symbolic) -> Floats:
        """Terms x instants."""
        terms = [prod(map(self._atom, m), start=np.full(self.size, float(c))) for m, c in polynomial.terms]
        return np.array(terms).reshape(len(terms), self.size)

    def _atom(self, atom: int) -> Floats:
        if atom not in self._known:
            self._known[atom] = evaluate(self._atoms.formula((atom,)), self._values, self.size)
        return self._known[atom]
