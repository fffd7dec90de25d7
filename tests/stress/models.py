"""A seed's model: its text, and the same chain as plain arrays."""

from dataclasses import dataclass, replace
from fractions import Fraction
from random import Random

import numpy as np

from stress.actions import random_action
from stress.outputs import BASIC, FAMILIES, log_likelihoods
from stress.rows import Row, random_initial, random_row, rounded, spell
from stress.shapes import FLAT, random_curve, random_step, with_own_shapes


@dataclass
class Reading:
    """`logs` holds each state's least and greatest log likelihood, and `z` is the covariate."""

    time: float
    z: float
    y: str
    state: str
    logs: np.ndarray
    entry: int = 0
    action: str = ""


def names(mask):
    return "{" + ", ".join(f"s{x}" for x in np.flatnonzero(mask)) + "}"


def tidy(time):
    """The product takes times that differ only by rounding for the same, and the solver does not."""
    return float(f"{time:.14g}")


class Model:
    """Ordinary models have rates of 0 or 0.05 to 5, and gaps up to 3. Large ones have 30 to 80 states."""

    families = BASIC
    features = frozenset()
    covariate_share = 0.2

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.kind = "large" if seed % 50 == 0 else "extreme" if seed % 4 == 1 else "ordinary"
        self.is_extreme = self.kind == "extreme"
        self.size = random.randint(30, 80) if self.kind == "large" else random.randint(2, 5)
        self.has_covariate, self.has_ties = random.random() < self.covariate_share, random.random() < 0.4
        self.powers = sorted(random.uniform(-9, 6) for _ in "ab") if random.random() < 0.6 else [-9, 6]
        self.clock = Random(f"time {seed}")
        self.follows_time = self.clock.random() > 0.75
        self.has_curves = self.follows_time and self.kind == "ordinary" and self.clock.random() < 0.5
        self.rows = [self._row(x) for x in range(self.size)]
        self.initial_lines, self.initial = random_initial(random, self.size)
        self.family = random.choice(self.families)
        self.numbers = random.sample([1, *(random.randint(1, 4) for _ in self.rows[1:])], self.size)
        self.readings, time = [], random.choice([0.0, self.gap(), self.gap()])
        wants_exact = random.random() < 0.2
        counts = [0, 1, 2] if self.kind == "large" else [0, 1, 2, 3, 4, 8]
        for _ in range(max(random.choice(counts), self.has_covariate)):
            self.readings.append(self._reading(time, wants_exact))
            time = float(f"{time + max(self.gap(), time * 1e-9):.12g}")
        self.timing = Random(f"timing {seed}").choice(["planned", "measured"])
        self.listed = np.zeros(self.size, dtype=bool)
        if wants_exact:
            self._mark_entries(Random(f"entries {seed}"))
        if wants_exact or self.has_covariate:
            self._add_rows_without_readings(Random(f"rows {seed}"))
        self.actions, self.do_lines = {}, []
        self.engineer = Random(f"systems {seed}")  # for the queries about systems
        self.acting = Random(f"actions {seed}")
        if 0.2 < self.acting.random() < 0.5:  # a stretch that spares the seeds which tests name
            self._add_actions(self.acting)

    def _add_actions(self, random):
        self.actions = {name: random_action(random, name, self.size) for name in ("a", "b")}
        for _ in range(random.choice([0, 1, 1, 2, 4])):
            time, name = self.time_to_act(0.0), random.choice("ab")
            if random.random() < 0.5:
                self.do_lines.append((time, name))
                continue
            if time not in (each.time for each in self.readings):
                self.readings.append(Reading(time, 1.0, "", "", np.zeros((2, self.size))))
            next(each for each in self.readings if each.time == time).action = name
        self.readings.sort(key=lambda each: each.time)

    def time_to_act(self, earliest):
        """Often one that a row, another action or a query has too."""
        times = [0.0, *(each.time for each in self.readings), *(time for time, _ in self.do_lines)]
        time = self.acting.choice([earliest, *(each for each in times if each >= earliest)])
        return tidy(time + self.acting.choice([0, 0, 0.0625, 0.25, 0.5, 1]))

    def taken(self, decisions):
        """The time and the action of the table's, the `do` lines' and then a condition's."""
        recorded = [(each.time, each.action) for each in self.readings if each.action]
        ordered = sorted([*recorded, *self.do_lines, *decisions], key=lambda pair: pair[0])
        return [(time, self.actions[name]) for time, name in ordered]

    def _mark_entries(self, random):
        self.listed[[-1, *random.sample(range(self.size), random.choice([0, 0, 1, 2]))]] = True
        for each in self.readings:
            is_listed = each.state and np.isinf(each.logs[1, ~self.listed]).all()
            each.entry = int(bool(is_listed) and each.time > 0 and random.random() < 0.8)

    def _add_rows_without_readings(self, random):
        end = max((each.time for each in self.readings), default=0) + 2
        times = {float(rounded(random.uniform(0, end))) for _ in range(random.choice([0, 1, 3]))}
        for time in times - {each.time for each in self.readings}:
            self.readings.append(
                Reading(time, random.choice([0.5, 1.0, 2.0]), "", "", np.zeros((2, self.size)))
            )
        self.readings.sort(key=lambda each: each.time)

    def last_reading(self, until):
        return max(
            (each.time for each in self.readings if each.time <= until and (each.y or each.state)),
            default=0.0,
        )

    def gap(self):
        if self.is_extreme and self.random.random() < 0.7:
            return float(rounded(10 ** self.random.uniform(-6, 5)))
        return self.random.choice([0.1, 0.25, 0.5, 1.0, 1.0, 1.5 if self.kind == "large" else 3.0])

    def some_states(self):
        chosen = self.random.sample(range(self.size), self.random.randint(1, self.size - 1))
        return np.isin(np.arange(self.size), chosen)

    def _rate(self):
        if self.is_extreme:
            power = self.random.uniform(*self.powers)
            return Fraction(10) ** round(power) if self.has_ties else rounded(10**power)
        if self.has_ties:
            return Fraction(self.random.choice([1, 2, 4]), 2)
        return rounded(10 ** self.random.uniform(-1, 0.3 if self.kind == "large" else 0.7))

    def _row(self, x):
        random, others = self.random, [y for y in range(self.size) if y != x]
        if x and random.random() < (0.03 if self.kind == "large" else 0.15):
            return Row("absorbing", [], [], np.zeros((1, 0)), shapes=np.full((1, 0), FLAT))
        targets = random.sample(others, min(len(others), random.randint(1 + (self.kind == "large"), 3)))
        factor = " * z" if self.has_covariate and (x == 0 or random.random() < 0.3) else ""
        is_timed = self.follows_time and (x == 0 or self.clock.random() < 0.5)
        shape = self._shape(self.clock) if is_timed else FLAT
        row = self._draw_row(x, targets, factor + shape.text)
        row = replace(row, factor=factor, shapes=np.full(row.vertices.shape, shape))
        return with_own_shapes(self.clock, x, row, self._shape) if is_timed else row

    def _draw_row(self, x, targets, factor):
        return random_row(self.random, x, targets, self._rate, factor)

    def _shape(self, random):
        return random_curve(random) if self.has_curves and random.random() < 0.8 else random_step(random)

    def _reading(self, time, wants_exact):
        random, z = self.random, self.random.choice([0.5, 1.0, 2.0])
        if random.random() < (0.5 if wants_exact else 0.2):
            is_entry = wants_exact and random.random() < 0.6
            mask = np.arange(self.size) == self.size - 1 if is_entry else self.some_states()
            return Reading(time, z, "", names(mask), np.tile(np.where(mask, 0, -np.inf), (2, 1)))
        y = random.choice(FAMILIES[self.family][2 if self.is_extreme and random.random() < 0.3 else 1])
        cell = f">{y}" if self.family.startswith("censored") else str(y)
        return Reading(time, z, cell, "", np.array(log_likelihoods(self.family, y, self.numbers), float))

    def data(self):
        used = ["time", "y", "state", *["z"] * self.has_covariate, *["entry"] * bool(self.listed.any())]
        used += ["action"] * bool(self.actions)
        columns = {name: [getattr(each, name) for each in self.readings] for name in used}
        return columns if self.readings else None

    def text(self, rates=None):
        """The model without its queries, perhaps with other `rate` lines."""
        rates = rates or dict.fromkeys(line for row in self.rows for line in row.lines)
        lines = [f"states {names(np.ones(self.size))[1:-1]}", *rates, *self.initial_lines, "output y {"]
        for a in sorted(set(self.numbers)):
            states = names(np.equal(self.numbers, a))[1:-1]
            lines.append(f"  {states}: {FAMILIES[self.family][0].format(a=a)}")
        lines += ["}"] + [f"covariate z {self.timing}"] * self.has_covariate
        if self.listed.any():
            lines += [f"exact {names(self.listed)}", *["columns entry: entry"] * bool(self.readings)]
        lines += [action.line for action in self.actions.values()]
        lines += [f"do {name} at {time}  # icm: allow repeated-action" for time, name in self.do_lines]
        lines += ["# icm: allow doubtful-discount"] * self.is_extreme
        return "\n".join(["start 0", *lines]) + "\n"

    def wider(self):
        """Constant intervals around every row."""

        def ends(values, shapes):
            pairs = list(zip(values, shapes, strict=True))
            least, most = min(v * s.least for v, s in pairs), max(v * s.most for v, s in pairs)
            return spell(least * 0.75), spell(most * 1.25)

        return self._boxes(lambda row: map(ends, row.vertices.T, row.shapes.T))

    def member(self):
        """One mixture of each row's vertices."""

        def mixture(row):
            weights = np.array([self.random.random() ** 4 for _ in row.vertices])
            for values, shapes in zip(row.vertices.T, row.shapes.T, strict=True):
                texts = np.array([shape.text for shape in shapes])
                parts = {text: weights / weights.sum() @ (values * (texts == text)) for text in texts}
                yield ("(" + " + ".join(spell(part) + text for text, part in parts.items()) + ")",) * 2

        return self._boxes(mixture)

    def _boxes(self, ends):
        return self.text(
            [
                f"rate s{x} -> s{y} in [{low}{row.factor}, {high}{row.factor}]"
                for x, row in enumerate(self.rows)
                for y, (low, high) in zip(row.targets, ends(row), strict=True)
            ]
        )
