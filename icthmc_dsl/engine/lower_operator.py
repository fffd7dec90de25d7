"""The lower transition rate operator: each row's minimising rates. Every block is a vertex with moves."""

import math

from numba import uint64

from icthmc_dsl.engine.compilation.jit import Record, call_back, inlined, kernel
from icthmc_dsl.engine.message import add_down, assign, copy, drop, lift, scale_down
from icthmc_dsl.engine.tables import (
    AT_LOWER,
    AT_UPPER,
    BEST_VERTEX,
    EPSILON,
    FIRST_VERTEX,
    UNDERFLOW,
    Event,
    Message,
    Operator,
)
from icthmc_dsl.plan.tape import NONE

MANY_MOVES = 10  # with more ways to improve than this, one solver call beats following them


@inlined
def report(operator: Operator, event: Event, number: int) -> None:
    """Tell an observer, if there is one (trace.py)."""
    if operator.control[0].observer:
        call_back(operator.control[0].observer, event.value, number)


@inlined
def width(block: Record) -> float:
    """What a block's moves are multiplied by: all intervals share two vertices."""
    return block.upper - block.lower


@inlined
def edges(operator: Operator, rate_set: Record, state: int) -> range:
    """Unsigned indices spare each access a test for a negative one."""
    row = uint64(rate_set.first_row + state)
    return range(uint64(operator.start[row]), uint64(operator.start[row + uint64(1)]))


@inlined
def change(operator: Operator, block: Record, index: int) -> tuple[int, float]:
    """For one of a move's weights, the state that its edge leads to and what it adds to the rate."""
    weight = operator.weights[index]
    return operator.target[block.edge + weight.offset], weight.value * (block.upper - block.lower)


@inlined
def set_interval(operator: Operator, block: Record, vertex: int) -> None:
    block.vertex = vertex
    operator.rate[block.edge] = block.upper if vertex == AT_UPPER else block.lower


@kernel
def set_vertex(operator: Operator, index: int, request: int) -> None:
    """Follow a polytope's move, or meet a request. Python finds the vertices not seen yet."""
    block = operator.blocks[index]
    if request >= 0 and operator.moves[request].leads_to != NONE:
        block.vertex = operator.moves[request].leads_to
    elif request == FIRST_VERTEX and block.first_vertex != NONE:
        block.vertex = block.first_vertex
    else:
        call_back(operator.control[0].server, index, request)
    vertex = operator.vertices[block.vertex]
    for weight in range(vertex.first_weight, vertex.last_weight):
        operator.rate[block.edge + operator.weights[weight].offset] = operator.weights[weight].value


@inlined
def take(operator: Operator, index: int, move: int) -> None:
    block = operator.blocks[index]
    if block.polytope == NONE:
        set_interval(operator, block, operator.moves[move].leads_to)
    else:
        set_vertex(operator, index, move)


@inlined
def move_level(operator: Operator, block: Record, move: Record, message: Message, level: float) -> float:
    """The highest of `level` and the levels of the move's targets: the unit of its gain."""
    for weight in range(move.first_weight, move.last_weight):
        level = max(level, message[change(operator, block, weight)[0]].level)
    return level


@inlined
def gain(
    operator: Operator, block: Record, move: Record, message: Message, flowing: bool
) -> tuple[float, float, float]:
    """What a move adds to its row's value, the rounding error of that, and their level.

    In a flow a jump trades the state's own value for the target's. Otherwise only the target's counts.
    """
    own = message[block.row]
    level = move_level(operator, block, move, message, own.level if flowing else -math.inf)
    here = own.low * drop(own.level - level) if flowing else 0.0
    total = size = lost = 0.0
    for weight in range(move.first_weight, move.last_weight):
        there = message[change(operator, block, weight)[0]]
        rise = there.low * drop(there.level - level) - here
        part = operator.weights[weight].value * rise
        if abs(part) < UNDERFLOW and rise != 0 and operator.weights[weight].value != 0:
            lost += UNDERFLOW
        total += part
        size += abs(part)
    rounding = size * (move.last_weight - move.first_weight + 4) * EPSILON
    return total * width(block), rounding * width(block) + lost, level


@kernel
def _ask_for_best(operator: Operator, index: int, message: Message, flowing: bool) -> None:
    block = operator.blocks[index]
    vertex = operator.vertices[block.vertex]
    own = message[block.row]
    level = move_level(operator, block, vertex, message, own.level if flowing else -math.inf)
    here = own.low * drop(own.level - level) if flowing else 0.0
    for offset in range(vertex.last_weight - vertex.first_weight):
        there = message[operator.target[block.edge + offset]]
        operator.costs[offset] = there.low * drop(there.level - level) - here
    set_vertex(operator, index, BEST_VERTEX)


@kernel
def _descend(operator: Operator, index: int, message: Message, flowing: bool) -> None:
    """Take the first move that lowers the row's value, until none does."""
    block = operator.blocks[index]
    vertex = operator.vertices[block.vertex]
    # Rounding could make the descent cycle. Ending early is safe, since the gains are checked later.
    for round_ in range(64 + 16 * (vertex.last_move - vertex.first_move)):
        vertex = operator.vertices[block.vertex]
        first = NONE
        count = 0
        for move in range(vertex.last_move - 1, vertex.first_move - 1, -1):
            value, rounding, _ = gain(operator, block, operator.moves[move], message, flowing)
            if value < -rounding:
                first = move
                count += 1
        if count == 0 or operator.control[0].stop:
            return
        if round_ == 0 and (count > MANY_MOVES or vertex.insists_on_cvxpy):
            _ask_for_best(operator, index, message, flowing)
        else:
            set_vertex(operator, index, first)


@kernel
def choose(operator: Operator, rate_set: Record, message: Message, flowing: bool) -> None:
    """Choose the rates that are best for the message's `low`. Ties keep the last choice."""
    # Choices are forgotten between runs of jobs, so that results do not depend on how work is split.
    forget = rate_set.epoch != operator.control[0].epoch
    rate_set.epoch = operator.control[0].epoch
    for index in range(rate_set.first_block, rate_set.last_block):
        block = operator.blocks[index]
        if block.polytope != NONE:
            if forget:
                set_vertex(operator, index, FIRST_VERTEX)
            _descend(operator, index, message, flowing)
            continue
        own, there = message[block.row], message[block.target]
        rise = there.low - own.low if flowing else there.low
        if flowing and own.level != there.level:
            level = max(own.level, there.level)
            rise = there.low * drop(there.level - level) - own.low * drop(own.level - level)
        if rise * (AT_LOWER + AT_UPPER - 2 * block.vertex) < 0 or forget:  # the other vertex gains
            set_interval(operator, block, AT_UPPER if rise < 0 else AT_LOWER)


@inlined
def _weighted_sum(operator: Operator, row: int, message: Message, result: Record) -> None:
    first, last = operator.start[row], operator.start[row + 1]
    rounding = (last - first + 8) * EPSILON
    low = high = size = 0.0
    low_level = high_level = size_level = -math.inf
    for edge in range(first, last):
        there = message[operator.target[edge]]
        if operator.rate[edge] > 0 and there.size > 0:
            # The rate gets a level too, since it may be as small or as large as a float.
            assign(result, operator.rate[edge], operator.rate[edge], operator.rate[edge], there.level)
            rate, level = result.size, result.level
            low, low_level = add_down(low, low_level, rate * (there.low - rounding * abs(there.low)), level)
            high, high_level = add_down(
                high, high_level, -rate * (there.high + rounding * abs(there.high)), level
            )
            size, size_level = add_down(size, size_level, rate * there.size, level)
    low = scale_down(low, drop(low_level - size_level))
    high = scale_down(high, drop(high_level - size_level))
    assign(result, low, -high, size, size_level)


@kernel
def _allow_for_ties(operator: Operator, block: Record, message: Message, result: Record) -> None:
    """Lower a row's sum by what each move might still gain."""
    vertex = operator.vertices[block.vertex]
    for move in range(vertex.first_move, vertex.last_move):
        value, rounding, level = gain(operator, block, operator.moves[move], message, False)
        if value < rounding:
            lift(result, max(level, result.level))
            low = result.low + scale_down(value - rounding, drop(level - result.level))
            assign(result, low - 2 * EPSILON * abs(low), result.high, result.size, result.level)


@kernel
def jump(operator: Operator, rate_set: Record, message: Message, spare: Message) -> None:
    """Replace each row's entry by the least sum of its rates times their targets' entries."""
    choose(operator, rate_set, message, False)
    report(operator, Event.JUMP, rate_set.number)
    for state in range(rate_set.rows):
        _weighted_sum(operator, rate_set.first_row + state, message, spare[state])
    for index in range(rate_set.first_block, rate_set.last_block):
        block = operator.blocks[index]
        if block.polytope != NONE:
            _allow_for_ties(operator, block, message, spare[block.row])
    copy(spare, message, rate_set.rows)


@kernel
def align(operator: Operator, rate_set: Record, message: Message) -> None:
    """Lift each state to the level of all that it now leads to. What stays at -inf stays exactly zero."""
    top = -math.inf
    for state in range(rate_set.rows):
        entry = message[state]
        entry.level = entry.level if entry.size > 0 else -math.inf  # it may have been lifted for other rates
        top = max(top, entry.level)
    changed = backwards = True
    while changed:
        changed = False
        for count in range(rate_set.rows):
            state = rate_set.rows - 1 - count if backwards else count
            level = message[state].level
            if level < top:
                for edge in edges(operator, rate_set, state):
                    if operator.rate[edge] > 0:
                        level = max(level, message[operator.target[edge]].level)
                if level > message[state].level:
                    lift(message[state], level)
                    changed = True
        backwards = not backwards  # so a line of states takes two passes, whichever way it runs
