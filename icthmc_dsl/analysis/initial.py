"""The set of initial distributions."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from icthmc_dsl.analysis.amounts import ends
from icthmc_dsl.analysis.formulas import state
from icthmc_dsl.analysis.listings import iterations
from icthmc_dsl.analysis.repeats import repeats
from icthmc_dsl.analysis.scope import Namespace, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import chain
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.rows import Rows
from icthmc_dsl.syntax.statements import Initial

_Ends = tuple[Fraction, Fraction]
_SLACK = Fraction(1, 10**6)


def initial_rows(statements: Sequence[Initial], is_whole: bool, namespace: Namespace) -> Rows | None:
    """Unless these statements are the whole story, their sum is not checked and there is no result."""
    found = [(s.span, group) for s in statements if (group := namespace.attempt(_ranges, s, namespace))]
    twice = [
        chain.stated_twice(found[later][0], f"`initial {namespace.states[key]}`", found[earlier][0])
        for later, earlier, key in repeats([states for _, (states, _) in found])
    ]
    namespace.diagnostics += twice
    if twice or not is_whole or not statements or len(found) < len(statements):
        return None
    ranges = {x: pair for _, (states, pairs) in found for x, pair in zip(states.tolist(), pairs, strict=True)}
    return namespace.attempt(_distributions, ranges, statements[0].span)


def _ranges(statement: Initial, namespace: Namespace) -> tuple[Ints, list[_Ends]]:
    frame, scope = iterations(statement.loop, Scope(namespace))
    states = np.concatenate([frame.evaluate(state(target, scope)) for target in statement.targets])
    low, high = ends(statement.amount, frame, scope)
    for value in (frame.evaluate(low).min(initial=0), frame.evaluate(high).max(initial=0)):
        if not 0 <= value <= 1:
            raise ModelError(chain.not_a_probability(statement.amount.span, value))
    lows = frame.evaluate_exactly(low)
    highs = lows if low is high else frame.evaluate_exactly(high)
    return states, list(zip(lows, highs, strict=True)) * len(statement.targets)


def _distributions(ranges: dict[int, _Ends], span: Span) -> Rows:
    least, most = (sum((pair[side] for pair in ranges.values()), Fraction(0)) for side in (0, 1))
    if least > 1 + _SLACK or most < 1 - _SLACK:
        raise ModelError(chain.empty_initial_set(span, least, most))
    if least > 1 or most < 1:
        side, total = (0, least) if least > 1 else (1, most)
        ranges = {x: (share := pair[side] / total, share) for x, pair in ranges.items()}
    return Rows.distributions({x: pair for x, pair in sorted(ranges.items()) if pair[1]})
