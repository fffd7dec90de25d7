"""A property as the tree of one of our queries, over sets and functions that get names for the purpose."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from icthmc_dsl.analysis.prism import rewards
from icthmc_dsl.analysis.prism.expressions import Unsupported, check_grouping
from icthmc_dsl.analysis.prism.model import PrismModel
from icthmc_dsl.analysis.queries import query
from icthmc_dsl.analysis.scope import Kind, Symbol
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import prism as messages
from icthmc_dsl.diagnostics.catalogue.prism import Feature
from icthmc_dsl.model.arrays import Bools
from icthmc_dsl.model.queries.functions import Function
from icthmc_dsl.model.queries.query import Filter, Query
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax.prism import tree
from icthmc_dsl.syntax.traversal import nodes_in

_LISTING_FILTERS = ("print", "printall")
_EXTREME_FILTERS: dict[str, Filter] = {"min": "min", "max": "max", "range": "range"}
_QUANTIFIERS = ("forall", "exists")
_ONE_STATE_FILTERS = ("state", "first", "avg", "sum")
_COUNTING_FILTERS = ("count", "argmin", "argmax")
_OPPOSITE: dict[Filter, Filter] = {"min": "max", "max": "min", "range": "range"}
# A filter is solved once for each of its states. Past this many, times the firings, that takes many minutes.
_MOST_FILTER_WORK = 20_000_000
_NEGATED = {"<": ">=", "<=": ">", ">=": "<", ">": "<="}


class _Scaling(NamedTuple):
    """The property is `factor * result + offset`."""

    factor: Fraction = Fraction(1)
    offset: Fraction = Fraction(0)


def property_query(node: ex.Node, name: str, model: PrismModel) -> Query:
    """Raises Unsupported, or another ModelError for a mistake."""
    lowering = _Lowering(model, node.span)
    found = query(lowering.request(node), name, lowering.namespace)
    assert isinstance(found, Query)
    return replace(found, filter=lowering.filter)


def _holds(node: ex.Node, kind: type) -> bool:
    return any(isinstance(each, kind) for each in nodes_in([node]))


def _inside_brackets(node: ex.Node) -> ex.Node:
    return _inside_brackets(node.inner) if isinstance(node, tree.Group) else node


def _reduction(node: tree.Filter, threshold: tree.Threshold | None) -> Filter | None:
    """A comparison holds in all states if it does in the worst, and in some if it does in the best."""
    kind = node.kind.text
    if kind in _LISTING_FILTERS:
        return None
    if (kind in _QUANTIFIERS) != bool(threshold):
        types = ("bool", "double") if threshold else ("double", "bool")
        raise ModelError(messages.wrong_type(node.operand.span, *types))
    if threshold:
        return "min" if (kind == "forall") == threshold.sign.text.startswith(">") else "max"
    return _EXTREME_FILTERS[kind]


class _Lowering:
    def __init__(self, model: PrismModel, span: Span) -> None:
        self._model = model
        self._known = model.definitions
        self._span = span
        self.namespace = replace(self._known.namespace, symbols={}, imported={})
        self._starts = model.starts
        # Like PRISM, a property knows of no readings.
        self._given: qu.Given = (qu.NoData(span),)
        self._loop: ex.Loop | None = None
        self.filter: Filter | None = None

    def request(self, node: ex.Node) -> qu.Request:
        operator, scaling = self._unwrapped(node)
        threshold = None
        if written := operator.threshold:
            if scaling != _Scaling():
                raise ModelError(messages.wrong_type(operator.span, "bool", "double"))
            value = self._known.number("double", written.value)
            threshold = qu.Threshold(
                written.span, written.sign.text, self._named(Kind.NUMBER, value, written.span)
            )
        return qu.Request(node.span, self._question(operator, scaling), threshold, self._loop)

    def _unwrapped(self, node: ex.Node) -> tuple[tree.Operator, _Scaling]:
        """The one operator, from inside its filter and the arithmetic around it."""
        match node := _inside_brackets(node):
            case tree.Operator():
                return node, _Scaling()
            case tree.Filter() if not _holds(node.operand, tree.Filter):
                operator, scaling = self._unwrapped(node.operand)
                self._filter(node, operator.threshold)
                return operator, scaling
            case _ if not _holds(node, tree.Operator):
                raise Unsupported.of(node.span, Feature.NO_OPERATOR)
            case ex.Unary(operator="!"):
                operator, scaling = self._unwrapped(node.operand)
                if not (written := operator.threshold):
                    raise ModelError(messages.wrong_type(operator.span, "double", "bool"))
                sign = replace(written.sign, text=_NEGATED[written.sign.text])
                return replace(operator, threshold=replace(written, sign=sign)), scaling
            case ex.Infix() if node.operators[0] in "+-*/":
                return self._scaled(node)
        raise Unsupported.of(node.span, Feature.ARITHMETIC)

    def _scaled(self, node: ex.Infix) -> tuple[tree.Operator, _Scaling]:
        place, *others = (k for k, operand in enumerate(node.operands) if _holds(operand, tree.Operator))
        sign = ("+", *node.operators)[place]
        if others or sign == "/":
            raise Unsupported.of(node.span, Feature.ARITHMETIC)
        operator, inner = self._unwrapped(node.operands[place])

        def at(result: str) -> Fraction:
            operands = (*node.operands[:place], ex.Number(node.span, result), *node.operands[place + 1 :])
            return self._known.number("double", replace(node, operands=operands))

        slope = at("1") - at("0")
        if self.filter and slope < 0:  # the arithmetic moves inside it
            self.filter = _OPPOSITE[self.filter]
        return operator, _Scaling(slope * inner.factor, slope * inner.offset + at("0"))

    def _filter(self, node: tree.Filter, threshold: tree.Threshold | None) -> None:
        kind = node.kind.text
        kinds = (*_ONE_STATE_FILTERS, *_EXTREME_FILTERS, *_QUANTIFIERS, *_LISTING_FILTERS, *_COUNTING_FILTERS)
        if kind not in kinds:
            raise ModelError(messages.undeclared(node.kind.span, "filter", kind, kinds))
        states = np.flatnonzero(self._states(node.states or tree.Truth(node.span, True)))
        if not len(states) or (kind == "state" and len(states) > 1):
            raise ModelError(messages.filter_size((node.states or node).span, len(states)))
        if kind in _COUNTING_FILTERS or (kind in ("avg", "sum") and len(states) > 1):
            raise Unsupported(messages.unsupported_filter(node.kind.span, kind, len(states)))
        if kind == "first" or (len(states) == 1 and kind not in _LISTING_FILTERS):
            states = states[:1]
            origin = self._named(Kind.STATE, int(states[0]))
        elif len(states) * len(self._model.explored.sources) > _MOST_FILTER_WORK:
            raise Unsupported(messages.filter_too_large(node.span, len(states)))
        else:
            origin = ex.Name(node.span, "state")
            self._loop = ex.Loop(node.span, (ex.Binding(node.span, origin, self._named(Kind.SET, states)),))
            self.filter = _reduction(node, threshold)
        self._starts = states
        self._given = (qu.FromState(node.span, origin),)

    def _question(self, operator: tree.Operator, scaling: _Scaling) -> qu.Question:
        span, operand = operator.span, operator.operand
        if operator.letter in ("R", "T"):
            return self._reward(operator, scaling)
        if isinstance(operand, tree.Path) and operand.right is None:
            raise ModelError(messages.misplaced(operand.span, f"`{operand.letter.text}`", "ask it with `R`"))
        is_complement = scaling == _Scaling(Fraction(-1), Fraction(1))
        is_probability = is_complement or scaling == _Scaling()
        if operator.letter != "P":
            holds = self._states(operand)
            if is_probability:
                return qu.Average(span, self._set(holds ^ is_complement), self._given)
            return qu.Average(span, self._function(Function(holds.astype(float)), scaling), self._given)
        if not is_probability:
            raise Unsupported.of(self._span, Feature.ARITHMETIC)
        return qu.Probability(span, self._event(operand, is_complement), self._given)

    def _reward(self, operator: tree.Operator, scaling: _Scaling) -> qu.Question:
        span, path = operator.span, _inside_brackets(operator.operand)
        if not isinstance(path, tree.Path):
            raise ModelError(messages.not_a_reward(path.span))
        letter, bound = path.letter.text, path.bound
        if operator.letter == "T":
            function = Function(np.ones(len(self.namespace.states)))
        elif letter == "I":
            function = Function(
                rewards.in_states(self._structure(operator), self._model.explored, self._known)
            )
        else:
            function = self._model.function(self._structure(operator))
        if letter in ("C", "F") and (scaling.offset or scaling.factor <= 0):
            raise Unsupported.of(self._span, Feature.ARITHMETIC)
        paid = self._function(function, scaling)
        match letter, bound and bound.sign:
            case ("S" | "LRA", None):
                return qu.Average(span, paid, self._given)
            case ("I", "="):
                return qu.Expectation(span, qu.At(span, paid, self._window(path).low), self._given)
            case ("C", "<=" | "<" | None):
                return qu.Expectation(span, qu.Total(span, paid, self._window(path)), self._given)
            case ("F", None):
                assert path.right
                goal = self._set(self._states(path.right))
                return qu.Expectation(
                    span, qu.TotalUntil(span, paid, goal, self._window(path).low), self._given
                )
            case ("F", _):
                raise Unsupported.of(path.span, Feature.TIMED_REWARD)
            case ("U" | "W" | "R" | "G" | "X", _):
                raise Unsupported.of(path.letter.span, Feature.REWARD_ON_PATH)
        raise ModelError(messages.not_a_reward(path.span))

    def _structure(self, operator: tree.Operator) -> tree.Rewards:
        written, model = operator.structure, self._model
        if isinstance(written, ex.Name) and written.is_quoted:
            if written.text not in model.named_rewards:
                raise ModelError(
                    messages.undeclared(written.span, "reward structure", written.text, model.named_rewards)
                )
            return model.named_rewards[written.text]
        place = int(self._known.number("int", written)) if written else 1
        if not 1 <= place <= len(model.rewards):
            raise ModelError(messages.no_rewards((written or operator).span, place, len(model.rewards)))
        return model.rewards[place - 1]

    def _event(self, node: ex.Node, is_negated: bool) -> ex.Node:
        """Negations are moved inwards, so that a lone operator keeps its own fast way."""
        span = node.span
        match node := _inside_brackets(node):
            case tree.Path():
                return self._path(node, is_negated)
            case _ if not _holds(node, tree.Path):
                return qu.At(span, self._set(self._states(node) ^ is_negated), self._time(Fraction(0), span))
            case ex.Unary(operator="!"):
                return self._event(node.operand, not is_negated)
            case ex.Infix(operators=("&" | "|" | "=>" as sign, *_)):
                check_grouping(node)
                first = self._event(node.operands[0], is_negated ^ (sign == "=>"))
                others = tuple(self._event(operand, is_negated) for operand in node.operands[1:])
                word = "and" if (sign == "&") ^ is_negated else "or"
                return ex.Infix(span, (word,) * len(others), (first, *others))
        raise Unsupported.of(span, Feature.LTL)

    def _path(self, path: tree.Path, is_negated: bool) -> ex.Node:
        assert path.right
        letter = path.letter.text
        right = self._states(path.right)
        left = self._states(path.left) if path.left else np.full(len(right), letter != "G")
        if letter == "X":
            return self._next(path, right ^ is_negated)
        if letter == "W":
            return self._until(left & ~right, ~left & ~right, path, not is_negated)
        if letter in ("R", "G"):
            return self._until(~left, ~right, path, not is_negated)
        return self._until(left, right, path, is_negated)

    def _until(self, allowed: Bools, goal: Bools, path: tree.Path, is_negated: bool) -> ex.Node:
        span, window = path.span, self._window(path)
        low, high = self._ends(path.bound)
        if allowed.all() and low == high:
            return qu.At(span, self._set(goal ^ is_negated), window.low)
        if allowed.all():
            return (
                qu.Always(span, self._set(~goal), window)
                if is_negated
                else qu.Ever(span, self._set(goal), window)
            )
        event = qu.Until(span, self._set(allowed), self._set(goal), window, holds_from_start=low > 0)
        return ex.Unary(span, "not", event) if is_negated else event

    def _next(self, path: tree.Path, goal: Bools) -> ex.Node:
        """The first firing leaves the start, unless it is a self-loop. PRISM gives a deadlock one."""
        if path.bound:
            raise Unsupported.of(path.bound.span, Feature.TIMED_NEXT)
        if len(self._starts) > 1:
            raise Unsupported.of(path.letter.span, Feature.NEXT_FROM_SEVERAL)
        space, start = self._model.explored, self._starts[0]
        targets = space.targets[space.sources == start]
        if (goal[targets] == goal[start]).all():
            return qu.At(path.span, self._set(goal), self._time(Fraction(0), path.span))
        if start in targets:
            raise Unsupported.of(path.letter.span, Feature.NEXT_ON_LOOP)
        is_start = np.arange(len(goal)) == start
        return self._until(is_start, goal & ~is_start, path, is_negated=False)

    def _ends(self, bound: tree.Bound | None) -> tuple[Fraction, Fraction | None]:
        low = self._known.number("double", bound.low) if bound and bound.low else Fraction(0)
        high = self._known.number("double", bound.high) if bound and bound.high else None
        if bound and (low < 0 or (high is not None and high < low)):
            raise ModelError(messages.wrong_times(bound.span, low, high))
        return low, high

    def _window(self, path: tree.Path) -> ex.Interval:
        span = (path.bound or path).span
        low, high = self._ends(path.bound)
        return ex.Interval(
            span, self._time(low, span), ex.Name(span, "infinity") if high is None else self._time(high, span)
        )

    def _time(self, elapsed: Fraction, span: Span) -> ex.Node:
        """PRISM counts from the start."""
        if (start := self.namespace.start) is None:
            return ex.Infix(span, ("+",), (ex.Name(span, "first"), self._named(Kind.NUMBER, elapsed, span)))
        return self._named(Kind.NUMBER, Fraction(start) + elapsed, span)

    def _states(self, node: ex.Node) -> Bools:
        return self._model.holds(self._known.condition(node))

    def _set(self, holds: Bools) -> ex.Name:
        return self._named(Kind.SET, np.flatnonzero(holds))

    def _function(self, function: Function, scaling: _Scaling) -> ex.Name:
        factor, offset = map(float, scaling)
        edges = None if function.edges is None else factor * function.edges
        return self._named(Kind.FUNCTION, Function(factor * function.states + offset, edges))

    def _named(self, kind: Kind, value: Any, span: Span | None = None) -> ex.Name:
        name = ex.Name(span or self._span, f'"{len(self.namespace.symbols)}')
        self.namespace.symbols[name.text] = Symbol(kind, name.span, value)
        return name
