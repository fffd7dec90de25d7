"""How the parts of each formula make its rows."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from icthmc_dsl.model.formulas.expression import Variable, fold
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.combination import Part
from icthmc_dsl.model.queries.compound import Aggregate, AnyQuery, Compound, Term
from icthmc_dsl.model.queries.tipping import Tipping
from icthmc_dsl.report.plan_text.phrases import indented, number

_TIPPING = (
    "find the verdict at the point estimates",
    "answer the parts again, with each rate x anywhere in [x / k, x k]",
    "raise each row's k until the verdict fails, and narrow it by the secant method",
)


def named(queries: Sequence[AnyQuery], parts: Sequence[Cases]) -> list[Cases]:
    """With each part of a formula called by its number."""
    names = [
        f"{query.name}, part {place + 1}" if isinstance(query, Compound) else query.name
        for query in queries
        for place in range(len(query.parts))
    ]
    return [replace(cases, name=name) for cases, name in zip(parts, names, strict=True)]


def steps(queries: Sequence[AnyQuery]) -> list[str]:
    lines = []
    for query in (each for each in queries if isinstance(each, Compound)):
        groups = f" by {', '.join(each.name for each in query.by)}" if query.by else ""
        own = ["combine the bounds as intervals", "answer the parts more closely where a row needs it"]
        if query.threshold:
            own.append(f"decide `{query.threshold[0]}` from both bounds and their error")
        if isinstance(query, Tipping):
            own = [*_TIPPING[:2], *own[:1] * (len(query.parts) > 1), *_TIPPING[2:]]
        lines.append(f"{query.name}: {_text(query.term)}{groups}")
        lines += indented(f"{place}. {step}" for place, step in enumerate(own, 1))
    return lines


def _text(term: Term) -> str:
    if isinstance(term, Part):
        return f"part {term.place + 1}"
    if isinstance(term, Aggregate):
        return f"{'mean' if term.is_mean else 'total'}({_text(term.operand)})"

    def leaf(value: Fraction | Variable) -> str:
        if isinstance(value, Fraction):
            return number(float(value))
        return _text(term.operands[value.name]) if value.name in term.operands else "the row's number"

    def applied(operator: object, _span: object, texts: Sequence[str]) -> str:
        return f"(-{texts[0]})" if operator == "negate" else f"({texts[0]} {operator} {texts[1]})"

    text = fold(term.expression, leaf, applied)
    return text[1:-1] if text.startswith("(") else text
