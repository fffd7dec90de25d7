"""Simulated studies, jump by jump. They share no code with the product."""

import numpy as np
import pandas as pd

STATES = np.array(["well", "ill", "dead"], dtype=object)
WELL, ILL, DEAD = range(3)


def generator(onset, recovery, well_dies, ill_dies):
    """Subjects x 3 x 3, without a diagonal."""
    rates = np.zeros((np.broadcast(onset, recovery, well_dies, ill_dies).size, 3, 3))
    rates[:, WELL, ILL], rates[:, ILL, WELL] = onset, recovery
    rates[:, WELL, DEAD], rates[:, ILL, DEAD] = well_dies, ill_dies
    return rates


def advance(random, rates, most, state, begin, end):
    """The states at `end`, and when each was entered. No exit of `rates(who, times)` passes `most`."""
    state, clock, entered = state.copy(), begin.astype(float), np.full(len(state), np.nan)
    who = np.arange(len(state))
    while len(who):
        clock[who] += random.exponential(1 / most, len(who))
        who = who[clock[who] < end[who]]
        matrices = rates(who, clock[who])
        sums = np.broadcast_to(matrices, (len(who), *matrices.shape[1:]))[
            np.arange(len(who)), state[who]
        ].cumsum(1)
        assert (sums <= most).all()
        target = (sums < most * random.random((len(who), 1))).sum(axis=1)
        jumps = target < sums.shape[1]
        state[who[jumps]], entered[who[jumps]] = target[jumps], clock[who[jumps]]
    return state, entered


def study(random, rates, most, state, begin, end, gaps=None, is_exact=True):
    """A table of subject, time and state, with a visit at each `begin` and `end`, unless death comes first.

    `gaps(states)` gives the waits for the next visits. States from DEAD on are deaths.
    """
    gaps = gaps or (lambda states: random.uniform(0.5, 1.5, len(states)))
    who, clock, end = np.arange(len(state)), begin + np.zeros(len(state)), end + np.zeros(len(state))
    rows = [(who, clock, state)]
    while len(who):
        later = np.minimum(clock + gaps(state), end[who])
        state, entered = advance(random, lambda k, t, who=who: rates(who[k], t), most, state, clock, later)
        rows.append((who, np.where((state >= DEAD) & is_exact, entered, later), state))
        goes_on = (state < DEAD) & (later < end[who])
        who, clock, state = who[goes_on], later[goes_on], state[goes_on]
    table = pd.DataFrame(
        dict(zip(["subject", "time", "state"], map(np.concatenate, zip(*rows, strict=True)), strict=True))
    )
    return table.sort_values(["subject", "time"], ignore_index=True)


def named(table):
    return table.assign(state=STATES[table.state])


def graded(random, table, too_high, too_low):
    """With a grade from 1 to 3 in place of the state. Only the living are misgraded."""
    is_wrong = random.random(len(table)) < np.array([too_high, too_low, 0])[table.state]
    return table.assign(grade=1 + np.where(is_wrong, 1 - table.state, table.state)).drop(columns="state")
