"""The logistic curve, as textbooks write it."""

from dataclasses import replace

from icthmc_dsl.syntax.expressions import Call, Infix, Node, Number, Unary
from icthmc_dsl.syntax.traversal import outline, words_in


def with_plain_logistics(node: Infix, clocks: set[str]) -> Infix:
    """Turns `exp(z) / (1 + exp(z))` into `1 / (1 + exp(-z))`, where z mentions one of the `clocks`.

    Enclosures of the first take its two `exp`s for unrelated, and so find no floor as z grows for ever.
    """
    operands = list(node.operands)
    for place, signs in enumerate(zip(("*", *node.operators), node.operators, strict=False)):
        above, below = operands[place : place + 2]
        if (
            signs == ("*", "/")
            and isinstance(above, Call)
            and _is_logistic(above, below)
            and words_in([above]) & clocks
        ):
            one = Number(above.span, "1")
            falling = replace(above, arguments=(Unary(above.span, "-", above.arguments[0]),))
            operands[place : place + 2] = one, Infix(below.span, ("+",), (one, falling))
    return replace(node, operands=tuple(operands))


def _is_logistic(above: Call, below: Node) -> bool:
    if above.name.text != "exp" or len(above.arguments) != 1 or not isinstance(below, Infix):
        return False
    one = Number(above.span, "1")
    return below.operators == ("+",) and outline(below.operands) in (
        outline([one, above]),
        outline([above, one]),
    )
