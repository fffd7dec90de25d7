"""Chains without readings: both bounds on the chance of having reached a goal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import peers
from command import through_command
from scipy import sparse
from timing import Row, check, duration, measure

import icthmc_dsl as icm


@dataclass
class Chain:
    sources: np.ndarray
    targets: np.ndarray
    low: np.ndarray
    high: np.ndarray
    horizon: float
    start: int = 0
    goals: int = 1  # the last states, which absorb

    @cached_property
    def size(self):
        return int(self.targets.max()) + 1

    @cached_property
    def payoff(self):
        return 1.0 * (np.arange(self.size) >= self.size - self.goals)

    @property
    def fastest_exit(self):
        return np.bincount(self.sources, self.high).max()

    def matrix(self, rates):
        return sparse.csr_array((rates, (self.sources, self.targets)), (self.size, self.size))

    def text(self):
        edges = zip(self.sources, self.targets, self.low, self.high, strict=True)
        lines = [f"states s[0..{self.size - 1}]", f"initial s[{self.start}] = 1"]
        lines += [f"rate s[{x}] -> s[{y}] in [{low}, {high}]" for x, y, low, high in edges]
        lines.append(f"set goal = {{s[{self.size - self.goals}..{self.size - 1}]}}")
        return "\n".join([*lines, f"query reached = P(goal at {self.horizon})"])


def around(edges, rates, spread, horizon, **rest):
    sources, targets = np.array(edges).T
    low, high = (np.round(np.multiply(rates, 1 + sign * spread), 6) for sign in (-1, 1))
    return Chain(sources, targets, low, high, horizon, **rest)


def stiff(random):
    """Two power lines that fail about once in three years and are mended in a day."""
    rates = {(0, 1): 0.3, (0, 2): 0.4, (0, 3): 0.05, (1, 0): 400, (1, 3): 0.7, (2, 0): 320, (2, 3): 0.6}
    return around(list(rates), list(rates.values()) * random.uniform(0.8, 1.2, 7), 0.2, 1)


def small(random):
    """State 1 is nearer to the goal than state 0, but slower, so the best rates between them switch."""
    rates = {(0, 1): 0.5, (0, 2): 2, (1, 0): 0.2, (1, 3): 0.3, (2, 0): 0.3, (2, 3): 2}
    return around(list(rates), list(rates.values()) * random.uniform(0.8, 1.2, 6), 0.3, 2)


def scattered(random, size, degree, horizon, goals=1):
    """Each state leads to the next one, and to `degree - 1` others."""
    edges = [
        (x, (x + step) % size)
        for x in range(size - goals)
        for step in (1, *(2 + random.choice(size - 2, degree - 1, replace=False)))
    ]
    rates = random.uniform(0.2, 2, len(edges)) * 3 / degree
    return around(edges, rates, 0.3, horizon, goals=goals)


def queue(random, size):
    """Arrivals outpace service by about the margin that fills the queue at the horizon."""
    edges = [(x, x + 1) for x in range(size - 1)] + [(x, x - 1) for x in range(1, size - 1)]
    service = random.uniform(0.9, 1.1)
    return around(edges, [service + 1] * (size - 1) + [service] * (size - 2), 0.5 / size**0.5, size)


def ours(chain):
    """The times through Python and through the command, and a reference that both agree with."""
    text, truth = chain.text(), peers.tight_reference(chain)

    def bounds(model):
        result = model.run(jobs=1, progress=False)["reached"]
        return result.lower, result.upper

    bounds(icm.compile(text))
    python = measure("model.run", bounds, setup=lambda: icm.compile(text))
    command, _ = through_command(text)
    for each in (python, command._replace(answer=command.answer.ravel())):
        check(each, truth, 1.02 * peers.ERROR)  # the reference has an error of its own
    return python, command, truth


def six(seed):
    random = np.random.default_rng(seed)
    chains = {
        "4 states, stiff": stiff(random),
        "4 states, with a switch": small(random),
        "10 states, dense": scattered(random, 10, 9, 3),
        "50 states, sparse": scattered(random, 50, 3, 5, goals=3),
        "A queue of 100": queue(random, 100),
        "A queue of 1,000": queue(random, 1000),
    }
    for name, chain in chains.items():
        python, command, truth = ours(chain)
        rivals = peers.storm(chain), peers.best_scipy(chain, truth.answer)
        for rival in rivals:
            check(rival, truth, 2 * peers.ERROR)
        euler = peers.paper(chain, truth.answer)
        times = [f"{each.name} {duration(each.seconds)}" for each in (*rivals, euler)]
        times[-1] += f" (off by {check(euler, truth, 1e-2):.0e})"
        ratio = min(each.seconds for each in rivals) / python.seconds
        own = duration(python.seconds), duration(command.seconds)
        yield Row(name, *own, ", ".join(times), f"{ratio:.2g}x as fast", "2x as fast", ratio >= 2)


def switches(seed):
    chain = scattered(np.random.default_rng(seed), 10_000, 3, 5, goals=500)
    python, command, truth = ours(chain)
    peer = peers.best_scipy(chain, truth.answer, ["RK23"])
    ratio, own = python.seconds / peer.seconds, (duration(python.seconds), duration(command.seconds))
    rival = f"RK23 {duration(peer.seconds)}"
    yield Row("10,000 random states", *own, rival, f"{ratio:.2g}x the time", "at most 1x", ratio <= 1)
