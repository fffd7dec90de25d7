"""Messages: enclosures with a separate scale for each state, so that none underflows."""

import math

from icthmc_dsl.engine.compilation.jit import Record, inlined, kernel
from icthmc_dsl.engine.tables import EPSILON, TINY, Message
from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.plan.tape import LEVEL, LOG_LEVEL, Table

LARGEST_SIZE = 2.0**64  # leaves a series room to grow, and level 0 holds ordinary numbers
SMALLEST_SIZE = LARGEST_SIZE / LEVEL


@inlined
def drop(levels: float) -> float:
    """LEVEL ** levels. It is 0 where that underflows, and for a higher level, which has no edge in use."""
    if levels == 0:
        return 1.0
    if levels == -1:
        return 1 / LEVEL
    if levels == -2:
        return 1 / LEVEL**2
    return 1 / LEVEL**3 if levels == -3 else 0.0


@inlined
def scale_down(value: float, factor: float) -> float:
    """The product, rounded down where it underflows."""
    product = value * factor
    if abs(product) >= TINY or value == 0:
        return product
    return -TINY if value < 0 else 0.0


@inlined
def assign(entry: Record, low: float, high: float, size: float, level: float) -> None:
    """Store an entry at the level that suits its size."""
    size = max(size, abs(low) / 2, abs(high) / 2)
    if size == 0:
        level = -math.inf
    while 0 < size < SMALLEST_SIZE:
        low, high, size = low * LEVEL, high * LEVEL, size * LEVEL
        level -= 1
    entry.low, entry.high, entry.size, entry.level = low, high, size, level
    if size > LARGEST_SIZE:
        lift(entry, level + 1)


@kernel
def lift(entry: Record, level: float) -> None:
    """Express an entry at a level no lower than its own."""
    factor = drop(entry.level - level)
    entry.low = scale_down(entry.low, factor)
    entry.high = -scale_down(-entry.high, factor)
    entry.size = -scale_down(-entry.size, factor)
    entry.level = level


@inlined
def copy(source: Message, destination: Message, states: int) -> None:
    for state in range(states):
        destination[state] = source[state]


@kernel
def fill(message: Message, states: int, value: float) -> None:
    for state in range(states):
        assign(message[state], value, value, abs(value), 0.0)


@kernel
def plain(value: float, level: float) -> float:
    """An entry's value as one float, rounded down."""
    return value * LEVEL**level if level > 0 else scale_down(value, drop(level))


@inlined
def in_units(amount: float, level: float, unit: float) -> float:
    """A non-negative amount at another level, rounded up."""
    if amount == 0 or level == unit:
        return amount
    return amount * LEVEL ** (level - unit) if level > unit else max(amount * drop(level - unit), TINY)


@kernel
def peak(message: Message, states: int) -> tuple[float, float]:
    """The largest size, and its level."""
    size, level = 0.0, -math.inf
    for state in range(states):
        entry = message[state]
        if entry.level > level or (entry.level == level and entry.size > size):
            size, level = entry.size, entry.level
    return size, level


@inlined
def add_down(total: float, level: float, value: float, value_level: float) -> tuple[float, float]:
    """A sum of scaled numbers. Underflow rounds down; the caller allows for ordinary rounding."""
    if value_level == level or value == 0:
        return total + value, level
    if value_level < level and total != 0:
        return total + scale_down(value, drop(value_level - level)), level
    return scale_down(total, drop(level - value_level)) + value, value_level


@kernel
def relabel(message: Message, old_states: Ints, spare: Message) -> None:
    for state in range(len(old_states)):
        spare[state] = message[old_states[state]]
    copy(spare, message, len(old_states))


@inlined
def weigh(message: Message, least: Table, most: Table) -> None:
    """Multiply a gain by the least likelihood and a loss by the greatest."""
    for state in range(len(least)):
        entry = message[state]
        likelihood = least[state] if entry.low >= 0 else most[state]
        factor, level = likelihood.factor, likelihood.level
        size = entry.size * factor
        # A factor is the exponential of a rounded log, whose error grows with its distance from 0.
        is_far = factor < 1e-3 or level < 0
        log_error = EPSILON * (8 + 4 * LOG_LEVEL * (1 - level) if is_far else 64)
        error = log_error * (1 + log_error) if log_error < 1 else math.exp(min(log_error, 40.0))
        margin = 0.0 if size == 0 else 2 * size * error
        low = max(entry.low * factor - margin, 0.0) if entry.low >= 0 else entry.low * factor - margin
        high = min(entry.high * factor + margin, 0.0) if entry.high <= 0 else entry.high * factor + margin
        assign(entry, low, high, size, entry.level + level)
