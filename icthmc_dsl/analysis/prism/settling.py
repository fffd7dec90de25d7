"""The states that settle a property: once the chain is in one, nothing that follows changes the answer."""

from collections.abc import Sequence
from fractions import Fraction

from icthmc_dsl.analysis.prism.definitions import BUILT_IN_LABELS, Definitions
from icthmc_dsl.diagnostics import Diagnostic, ModelError
from icthmc_dsl.model.formulas.expression import Expression, operate, variables_of
from icthmc_dsl.syntax.expressions import Name, Node
from icthmc_dsl.syntax.prism import tree
from icthmc_dsl.syntax.traversal import nodes_in


class _NeverSettled(Exception):
    pass


def still_open(properties: Sequence[Node | Diagnostic], known: Definitions) -> Expression | None:
    """A condition that fails only in states which settle them all. None if some property has no such test."""
    nodes = [each for each in properties if not isinstance(each, Diagnostic)]  # the others are skipped
    try:
        conditions = [each for node in nodes_in(nodes) for each in _conditions(node, known)]
    except (_NeverSettled, ModelError):  # a mistake is reported when the property becomes a query
        return None
    if not conditions:
        return None
    return operate(["or"] * (len(conditions) - 1), conditions, nodes[0].span)


def _conditions(node: Node, known: Definitions) -> list[Expression]:
    match node:
        case tree.Filter():  # it may start anywhere
            raise _NeverSettled
        case tree.Operator(letter=letter) if letter not in ("P", "R", "T"):
            raise _NeverSettled
        case tree.Path():
            return [_is_open(node, known)]
        case Name(is_quoted=True) if _is_built_in(node, known):
            raise _NeverSettled
    return []


def _is_open(path: tree.Path, known: Definitions) -> Expression:
    letter = path.letter.text
    if letter not in ("F", "U", "W", "G", "R") or path.right is None:
        raise _NeverSettled
    if path.bound and path.bound.low and known.number("double", path.bound.low) > 0:
        raise _NeverSettled
    left = known.condition(path.left) if path.left else Fraction(letter == "F")
    right = known.condition(path.right)
    if letter in ("G", "R"):
        return operate(["and"], [operate(["not"], [left], path.span), right], path.span)
    return operate(["and"], [left, operate(["not"], [right], path.span)], path.span)


def _is_built_in(label: Name, known: Definitions) -> bool:
    """Or defined by one. A state that is left unexplored would pass for a deadlock."""
    is_label = label.text in known.labels or label.text in BUILT_IN_LABELS
    return is_label and not variables_of(known.condition(label)).isdisjoint(BUILT_IN_LABELS.values())
