"""Chains built on the model's, whose first states are the model's own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints
from icthmc_dsl.model.chain.reachability import stopped
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.chain.rows import Block, Rows

RateSet = TypeVar("RateSet", Rows, Regimes)


def with_memory(regimes: Regimes, on_entering: Ints) -> Regimes:
    """State `m * size + x` is `x` with the memory `m`, which a jump to `y` turns into `on_entering[m, y]`."""
    memories, edges = len(on_entering), len(regimes.target)
    start = np.append(edges * np.arange(memories)[:, None] + regimes.start[:-1], edges * memories)
    target = (on_entering[:, regimes.target] * regimes.size + regimes.target).ravel()
    places = [range(memory * edges, (memory + 1) * edges) for memory in range(memories)]
    blocks = [tuple(_moved(block, place) for place in places for block in each) for each in regimes.blocks]
    lower, upper = np.tile(regimes.lower, memories), np.tile(regimes.upper, memories)
    curves = regimes.curves and regimes.curves.on_edges(np.tile(np.arange(edges), memories))
    return Regimes(start, target, lower, upper, blocks, curves)


def with_ledger(regimes: Regimes, reward: Floats, rate: float, unpaid: float | None = None) -> Regimes:
    """Two more states, `paid` and `unpaid`, end the chain at `rate`: the first with the chance `reward[x]`.

    The chance of `paid` is then `rate` times the total reward, discounted at `rate`. `unpaid` gives that
    state a rate of its own instead.
    """
    size = regimes.size
    everywhere = np.arange(regimes.size)
    source = np.concatenate([regimes.source, everywhere, everywhere])
    target = np.concatenate([regimes.target, np.full(size, size), np.full(size, size + 1)])
    rest = rate * (1 - reward) if unpaid is None else np.full(size, unpaid)
    ends = np.broadcast_to(np.append(rate * reward, rest), (len(regimes), 2 * size))
    order = np.argsort(source, kind="stable")
    lower, upper = (np.hstack([rates, ends])[:, order] for rates in (regimes.lower, regimes.upper))
    place = np.argsort(order).tolist() if any(regimes.blocks) else []
    blocks = [tuple(_moved(block, place) for block in each) for each in regimes.blocks]
    curves = regimes.curves and regimes.curves.on_edges(np.where(order < len(regimes.target), order, -1))
    start = np.searchsorted(source[order], np.arange(size + 3))
    return Regimes(start, target[order], lower, upper, blocks, curves)


def on_ledger_edges(ledger: Rows, values: Floats) -> Floats:
    """Values for the edges of a chain `with_ledger`, which are 0 on those that it added."""
    spread = np.zeros(len(ledger.target))
    spread[ledger.target < ledger.size - 2] = values
    return spread


def _moved(block: Block, place: Sequence[int]) -> Block:
    return Block(tuple(place[edge] for edge in block.edges), block.polytope)


def with_sink(rates: RateSet, listed: Bools) -> RateSet:
    """Jumps into the listed states go to one more state, which stands for the paths that a record excludes.

    `rates` may hold several copies of the model's states.
    """
    return _sinking(rates, listed[rates.target % len(listed)] & ~_is_loop(rates, len(listed)))


def at_entries(rates: RateSet, listed: Bools) -> RateSet:
    """The rates of an exact entry. A listed state's self-loop is none, so it goes to the sink."""
    is_loop = listed[rates.target % len(listed)] & _is_loop(rates, len(listed))
    return _sinking(rates, is_loop) if is_loop.any() else rates


def _is_loop(rates: RateSet, states: int) -> Bools:
    return rates.source % states == rates.target % states


def _sinking(rates: RateSet, edges: Bools) -> RateSet:
    start, target = np.append(rates.start, rates.start[-1]), np.where(edges, rates.size, rates.target)
    return replace(rates, start=start, target=target)


def sparing(action: Regimes, states: Bools) -> Regimes:
    """An action that leaves these states alone. They may include more than it has."""
    moved, spared = stopped(action[0], states[: action.size]), np.flatnonzero(states)
    source, target = np.append(moved.source, spared), np.append(moved.target, spared)
    lower, upper = (np.append(ends, np.ones(len(spared))) for ends in (moved.lower, moved.upper))
    return Regimes.of(Rows.from_edges(len(states), source, target, lower, upper, moved.blocks))
