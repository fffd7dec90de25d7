"""Events over several times and windows."""

from dataclasses import field, replace
from functools import partial

from icthmc_dsl.analysis.formulas import is_number_word
from icthmc_dsl.analysis.query_parts import finite_time, of_sets, start_time, window
from icthmc_dsl.analysis.scope import Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import horizons
from icthmc_dsl.model.queries.query import Asked
from icthmc_dsl.model.queries.questions import EVENT
from icthmc_dsl.model.queries.templates import Place, Shape, event_of
from icthmc_dsl.model.queries.times import Time
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax.expressions import Infix, Node, Unary


def event(node: Node, scope: Scope) -> Asked:
    found = _Parts(scope)
    build = partial(event_of, found.shape(node), node.span)
    return Asked(
        EVENT, node.span, of_sets(found.sets, build, scope), tuple(found.times), tuple(found.windows)
    )


@dataclass
class _Parts:
    scope: Scope
    sets: list[Node] = field(default_factory=list)
    times: list[Time | float] = field(default_factory=list)
    windows: list[tuple[int, Span]] = field(default_factory=list)

    def shape(self, node: Node) -> Shape | Place:
        match node:
            case qu.At():
                return self._moment(node)
            case qu.Ever():
                return self._window(node)
            case qu.Always():
                return _negated(self._window(node))
            case qu.Until():
                return self._until(node)
            case Unary():
                return _negated(self.shape(node.operand))
            case Infix(operators=("and", *_)):
                return Shape(tuple(map(self.shape, node.operands)))
            case Infix():
                return Shape(tuple(_negated(self.shape(each)) for each in node.operands), is_negated=True)
        raise ModelError(horizons.reading_in_event(node.span))

    def _moment(self, node: qu.At) -> Place:
        if is_number_word(node.time, "infinity", self.scope):
            raise ModelError(horizons.infinity_in_event(node.time.span))
        place = Place(len(self.sets), len(self.times), len(self.times))
        self.sets.append(node.subject)
        self.times.append(finite_time(node.time, self.scope))
        return place

    def _until(self, node: qu.Until) -> Shape | Place:
        within = len(self.sets)
        self.sets.append(node.states)
        place = replace(self._window(qu.Ever(node.span, node.goal, node.window)), within=within)
        if not node.holds_from_start:
            return place
        leaving = Place(within, len(self.times), place.first, is_outside=True, excludes_last=True)
        self.times.append(start_time(node.span, self.scope))
        return Shape((_negated(leaving), place))

    def _window(self, node: qu.Ever | qu.Always) -> Place:
        """For `always`, the visit that would break it."""
        place = Place(len(self.sets), len(self.times), len(self.times) + 1, isinstance(node, qu.Always))
        self.sets.append(node.states)
        self.windows.append((place.first, node.window.span))
        self.times += window(node.window, self.scope)
        return place


def _negated(shape: Shape | Place) -> Shape:
    return Shape((shape,), is_negated=True)
