"""The node that each rule of the grammar makes. Lark calls these as it reduces, so nothing recurses."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax import statements as st

Rule = Callable[[list[Any]], Any]


class Token(NamedTuple):
    type: str
    text: str
    span: Span


class _Part(NamedTuple):
    """A plain value on its way into a node."""

    value: Any
    span: Span


def _span(children: list[Any]) -> Span:
    return children[0].span.to(children[-1].span)


def _values(children: list[Any]) -> list[Any]:
    return [c.value if type(c) is _Part else c for c in children if type(c) is not Token]


def _node(make: Callable[..., Any]) -> Rule:
    return lambda children: make(_span(children), *_values(children))


def _sequence(children: list[Any]) -> _Part:
    return _Part(tuple(_values(children)), _span(children))


def _lines(children: list[Any]) -> _Part:
    return _Part(tuple(chain.from_iterable(_values(children))), _span(children))


def _with_loop(span: Span, entries: list[Any], loop: ex.Loop | None) -> _Part:
    if loop:
        entries[-1] = replace(entries[-1], loop=loop)
    return _Part(entries, span)


def _rows(span: Span, *parts: Any) -> _Part:
    *rows, last = parts
    return _with_loop(span, rows, last) if isinstance(last, ex.Loop) else _Part(parts, span)


def _member_line(span: Span, values: tuple[ex.Node, ...], loop: ex.Loop | None = None) -> _Part:
    return _with_loop(span, [ex.Member(value.span, value) for value in values], loop)


def _name(children: list[Token]) -> ex.Name:
    kind, text, span = children[0]
    return ex.Name(span, composed(text[1:-1]), True) if kind == "STRING" else ex.Name(span, composed(text))


def _path(path: ex.Name) -> ex.Name:
    """A file system may tell the two forms of an accent apart, so a path stays as typed."""
    typed = path.span.text[path.span.column - 1 : path.span.end - 1]
    return replace(path, text=typed.strip('"'))


def _covariate(span: Span, names: tuple[ex.Name, ...], *rest: Any) -> st.Covariate:
    found = {type(part): part for part in rest}
    return st.Covariate(span, names, found.get(ex.Members), found.get(str, ""))


def _variable(span: Span, name: Any, values: Any, *rest: Any) -> st.Variable:
    loop = rest[-1] if rest and isinstance(rest[-1], ex.Loop) else None
    return st.Variable(span, name, values, rest[0] if rest and rest[0] is not loop else None, loop)


def _transition(span: Span, name: Any, *rest: Any) -> st.Transition:
    parts: Any = (None, *rest) if isinstance(rest[0], tuple) else rest
    return st.Transition(span, name, *parts)


def _further_rate(span: Span, source: Any, targets: Any, amount: Any, loop: Any = None) -> st.Rate:
    match amount:
        case st.Fixed(value=ex.Vector(items=(low, high))):
            amount = st.Within(amount.span, ex.Interval(amount.span, low, high))
    return st.Rate(span, source, targets, amount, loop, is_further=True)


def _word(children: list[Token]) -> _Part:
    return _Part(children[0].text, children[0].span)


def _infix(children: list[Any]) -> ex.Infix:
    return ex.Infix(_span(children), tuple(token.text for token in children[1::2]), tuple(children[::2]))


def _unary(children: list[Any]) -> ex.Unary:
    return ex.Unary(_span(children), children[0].text, children[1])


def _request(span: Span, formula: Any, *rest: Any) -> qu.Request:
    found = {type(node): node for node in rest}
    return qu.Request(span, formula, found.get(qu.Threshold), found.get(ex.Loop), found.get(tuple, ()))


def _aggregate(children: list[Any]) -> qu.Aggregate:
    return qu.Aggregate(_span(children), children[0].text, *_values(children))


_NODES: dict[str, Callable[..., Any]] = {
    "states": st.States,
    "variable": _variable,
    "transition": _transition,
    "guard": lambda _span, condition: condition,
    "import_line": lambda span, path: st.Import(span, _path(path)),
    "spread": st.Spread,
    "set": st.Set,
    "where": ex.Where,
    "membership": ex.Membership,
    "function_formula": st.FunctionFormula,
    "further_rate": _further_rate,
    "function": st.Function,
    "const": st.Const,
    "param": st.Param,
    "covariate": _covariate,
    "rate": st.Rate,
    "initial": st.Initial,
    "initial_observed": st.InitialObserved,
    "action": lambda span, name, *rest: st.Action(span, name, *reversed(rest)),
    "do_line": st.DoLine,
    "constraint": st.Constraint,
    "start": st.Start,
    "unit": st.Unit,
    "dates": st.Dates,
    "assume": st.Assume,
    "assume_per_transition": lambda span: st.Assume(span, is_per_transition=True),
    "output": st.Output,
    "observe": st.Observe,
    "exact": st.Exact,
    "data": lambda span, path, *sheet: st.Data(span, _path(path), *sheet),
    "lookup": lambda span, name, path, *sheet: st.Lookup(span, name, _path(path), *sheet),
    "ignore": st.Ignore,
    "columns": lambda span, *columns: st.Columns(span, columns),
    "column": st.Column,
    "recode": st.Recode,
    "query": st.Query,
    "fixed": st.Fixed,
    "margin": st.Margin,
    "percent_margin": lambda span, centre, margin: st.Margin(span, centre, margin, True),
    "estimated": lambda span, estimate, interval: st.Within(span, interval, estimate),
    "within": st.Within,
    "hull": st.Hull,
    "interval": ex.Interval,
    "rows": _rows,
    "row": ex.Row,
    "members": lambda span, *lines: ex.Members(span, tuple(chain.from_iterable(lines))),
    "member_line": _member_line,
    "compared": ex.Reading,
    "contained": lambda span, name, value: ex.Reading(span, name, "in", value),
    "request": _request,
    **qu.NODES,
    "loop": ex.Loop,
    "binding": ex.Binding,
    "range": ex.Range,
    "comparison": lambda span, *parts: ex.Comparison(span, parts[1::2], parts[::2]),
    "group": lambda span, inner: replace(inner, span=span),
    "choice": ex.Choice,
    "call": ex.Call,
    "vector": lambda span, *items: ex.Vector(span, items),
    "point": lambda span, *items: ex.Point(span, items),
    "named": ex.Named,
    "labelled": ex.Labelled,
    "edge": ex.Edge,
    "complement": ex.Complement,
    "indexed": lambda span, name, *indices: ex.Indexed(span, name, indices),
}
_SEQUENCES = (
    "names references selections targets components readings bindings keys listed sums arguments given"
)
_INFIXES = "event joint_event condition conjunction sum product power formula term raised"

RULES: dict[str, Rule] = {
    **{rule: _node(make) for rule, make in _NODES.items()},
    **dict.fromkeys(_SEQUENCES.split(), _sequence),
    **dict.fromkeys(_INFIXES.split(), _infix),
    "table": _lines,
    "grouping": _lines,
    "aggregate": _aggregate,
    "name": _name,
    "quoted": _name,
    "number": lambda children: ex.Number(children[0].span, children[0].text),
    "date": lambda children: ex.Date(children[0].span, children[0].text),
    "comparator": _word,
    "timing": _word,
    "unary": _unary,
}
