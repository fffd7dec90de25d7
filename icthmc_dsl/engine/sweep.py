"""The backward recursion."""

from icthmc_dsl.engine.gap import cross
from icthmc_dsl.engine.jit import Record, kernel
from icthmc_dsl.engine.message import drop, weigh
from icthmc_dsl.engine.rows import jump
from icthmc_dsl.engine.tables import Array, Program, RowSets, Scratch
from icthmc_dsl.plan.tape import ANY_STATE, INITIAL_SET, INITIAL_SHEET, NONE


@kernel
def sweep(sets: RowSets, program: Program, scratch: Scratch, message: Array, first: int, end: int) -> None:
    """Take a message back over the stages `first:end`."""
    for index in range(end - 1, first - 1, -1):
        stage = program.stages[index]
        if stage.likelihood != NONE:
            weigh(message, program.likelihoods[stage.likelihood])
        if stage.entry != NONE:
            jump(sets, sets.sheets[stage.entry], message, scratch.spare)
        cross(sets, sets.sheets[stage.sheet], message, scratch, stage.duration)


@kernel
def at_origin(sets: RowSets, program: Program, scratch: Scratch, message: Array, origin: int) -> Record:
    """The message's least expectation at the start."""
    if origin == INITIAL_SET:
        jump(sets, sets.sheets[INITIAL_SHEET], message, scratch.spare)
        return message[0]
    if origin != ANY_STATE:
        return message[origin]
    least = 0
    for state in range(1, program.states):
        if _is_below(message[state], message[least]):
            least = state
    return message[least]


@kernel
def _is_below(entry: Record, other: Record) -> bool:
    if entry.low == 0 or other.low == 0 or (entry.low < 0) != (other.low < 0):
        return entry.low < other.low
    level = max(entry.level, other.level)
    return entry.low * drop(entry.level - level) < other.low * drop(other.level - level)
