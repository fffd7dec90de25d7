"""What a payoff is worth in the end, if it is constant on each end component."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.plan.builder import TapeBuilder
from icthmc_dsl.plan.tape import Equations
from icthmc_dsl.plan.windows import Windows

if TYPE_CHECKING:
    from icthmc_dsl.horizon import Extremes


def add_final_payoff(
    builder: TapeBuilder, windows: Windows, built_on: Callable[[Regimes], Regimes], payoff: Floats
) -> int:
    """On a chain that is built on the model's, for cases that have one `ending`."""
    from icthmc_dsl.horizon import end_components, least_final, over_tail  # scipy is slow to import

    def built(rows: Rows) -> Rows:
        return built_on(Regimes.of(rows))[0]

    def extremes(rows: Rows, values: Floats) -> "Extremes":
        components = end_components(rows)
        least = partial(least_final, rows, components, preconditioner=builder.preconditioner)
        lower = least(values)
        return lower, lower if rows.is_precise else least(-values).negated()

    tail = windows.tail
    rows = built(tail.whole if tail else builder.problem.rates[windows.final_regime[0]])

    def solve() -> list[Floats]:
        if tail:
            least, most = over_tail(tail.changed(built), lambda each: extremes(each.rows, payoff[each.state]))
        else:
            least, most = extremes(rows, payoff)
        return [*least, *most]

    return builder.add_payoff(*builder.solved(Equations.of(rows), solve, [payoff] * 4))
