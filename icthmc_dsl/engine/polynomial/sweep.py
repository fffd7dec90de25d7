"""The backward recursion for every member in a box: a job's numerator and denominator."""

from icthmc_dsl.engine.compilation.jit import Record, entry_point, kernel
from icthmc_dsl.engine.polynomial.arithmetic import add_times_number, clear, copy, measure, normalise
from icthmc_dsl.engine.polynomial.curves import enter_step
from icthmc_dsl.engine.polynomial.flow import cross
from icthmc_dsl.engine.polynomial.tables import NORM, Monomials, NumberTable, Scratch
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.plan.members.tape import MemberTape
from icthmc_dsl.plan.tape import EVIDENCE, NONE

NUMERATOR, DENOMINATOR, _SPARE = range(3)


@entry_point
def sweep_pairs(
    monomials: Monomials,
    tape: MemberTape,
    table: NumberTable,
    scratch: Scratch,
    job: Ints,
    box: Ints,
    origin: Ints,
    accuracy: float,
    results: Floats,
    exponents: Ints,
) -> None:
    """For each pair, two Taylor models that are to be multiplied by 2 to their exponents.

    A pair's `origin` is a state to start from, or NONE for the job's own start.
    """
    for pair in range(len(job)):
        if pair == 0 or box[pair] != box[pair - 1]:
            for number in range(table.own_start[box[pair]], table.own_start[box[pair] + 1]):
                table.of_label[table.label[number]] = number
        own = tape.jobs[job[pair]]
        _sweep_job(monomials, tape, table, scratch, own, accuracy, exponents[pair])
        start = own.origin if own.origin >= 0 else origin[pair]
        for side in (NUMERATOR, DENOMINATOR):
            vector = scratch.vectors[side]
            if start == NONE:
                initial = tape.rate_sets[own.initial_rate_set]
                _jump(monomials, tape, table, scratch, vector, initial, 0.0)
            copy(vector[max(start, 0)], results[pair, side])


@kernel
def _sweep_job(
    monomials: Monomials,
    tape: MemberTape,
    table: NumberTable,
    scratch: Scratch,
    job: Record,
    accuracy: float,
    exponents: Ints,
) -> None:
    numerator, denominator = scratch.vectors[NUMERATOR], scratch.vectors[DENOMINATOR]
    clear(denominator, tape.states)
    for state in range(tape.states):
        denominator[state, 0] = denominator[state, NORM] = 1.0
    later = _sweep(monomials, tape, table, scratch, denominator, job.future, job.end, accuracy)
    later += _sweep(monomials, tape, table, scratch, denominator, job.later, job.later_end, accuracy)
    exponents[NUMERATOR] = exponents[DENOMINATOR] = later
    if job.kind == EVIDENCE:
        clear(numerator, tape.states)
    else:
        payoff = tape.payoffs[job.payoff]
        clear(numerator, payoff.width)
        for state in range(payoff.width):
            number = table.numbers[table.of_label[tape.payoff_labels[payoff.lower_low + state]]]
            add_times_number(
                monomials, table, numerator[state], number, 1.0, denominator[state % tape.states]
            )
            measure(numerator[state])
        for state in range(tape.states, job.width):
            copy(denominator[state % tape.states], denominator[state])
        ahead = _sweep(monomials, tape, table, scratch, numerator, job.ahead, job.ahead_end, accuracy)
        exponents[NUMERATOR] += ahead
    for side in range(DENOMINATOR if job.kind == EVIDENCE else NUMERATOR, DENOMINATOR + 1):
        vector = scratch.vectors[side]
        exponents[side] += _sweep(
            monomials, tape, table, scratch, vector, job.earlier, job.earlier_end, accuracy
        )
        exponents[side] += _sweep(monomials, tape, table, scratch, vector, job.first, job.past, accuracy)


@kernel
def _sweep(
    monomials: Monomials,
    tape: MemberTape,
    table: NumberTable,
    scratch: Scratch,
    vector: Floats,
    first: int,
    end: int,
    accuracy: float,
) -> int:
    """Takes a vector back over the stages `first:end`. Returns the exponent that it was divided by."""
    exponent = 0
    for index in range(end - 1, first - 1, -1):
        stage = tape.stages[index]
        states = tape.rate_sets[stage.rate_set].rows if stage.sink == NONE else stage.sink
        spare = scratch.vectors[_SPARE]
        if stage.relabel != NONE:
            for state in range(states):
                copy(vector[tape.relabellings[stage.relabel + state]], spare[state])
            _replace(vector, spare, states)
        if stage.likelihood != NONE:
            clear(spare, states)
            for state in range(states):
                number = table.numbers[
                    table.of_label[tape.likelihood_labels[stage.likelihood, state % tape.states]]
                ]
                scale = tape.likelihoods[stage.likelihood, state % tape.states]
                add_times_number(monomials, table, spare[state], number, scale, vector[state])
            _replace(vector, spare, states)
            exponent += normalise(vector, states)
        if stage.sink != NONE:
            clear(vector[stage.sink :], 1)
        if stage.entry != NONE:
            _jump(monomials, tape, table, scratch, vector, tape.rate_sets[stage.entry], stage.time)
        if stage.duration > 0:
            exponent += cross(monomials, tape, table, scratch, vector, stage, accuracy)
    return exponent


@kernel
def _jump(
    monomials: Monomials,
    tape: MemberTape,
    table: NumberTable,
    scratch: Scratch,
    vector: Floats,
    rate_set: Record,
    time: float,
) -> None:
    """An exact entry, an action or the start: each state gets the sum over its edges."""
    spare = scratch.vectors[_SPARE]
    clear(spare, rate_set.rows)
    for state in range(rate_set.rows):
        for edge in range(tape.start[rate_set.first_row + state], tape.start[rate_set.first_row + state + 1]):
            number = table.numbers[table.of_label[tape.label[edge]]]
            enter_step(table, rate_set, number, time, 0.0)
            add_times_number(monomials, table, spare[state], number, 1.0, vector[tape.target[edge]])
    _replace(vector, spare, rate_set.rows)


@kernel
def _replace(vector: Floats, new: Floats, states: int) -> None:
    for state in range(states):
        copy(new[state], vector[state])
        measure(vector[state])
