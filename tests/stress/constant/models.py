"""A seed's model: its text, and its numbers as functions of a member.

A member is a mapping from each unknown to its share of the way from its low end to its high end.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from math import exp, log, pi, sin, sqrt
from random import Random

import numpy as np

from icthmc_dsl.model.parameters.coordinates.variants import MOST_VARIANTS
from stress.models import names

CALM = 3.0  # from then on only Gompertz's hazard moves
STEP = 1.25
PARAMETERS = {"p": (0.2, 0.9), "h": (0.5, 1.5), "base": (0.05, 0.1), "slope": (0.25, 0.35)}
# The feature, the text, the parameters in it, and its value from those, the covariate and the time.
FORMULAS = [
    ("ties", "p", "p", lambda p, z, t: p),
    ("ties", "(1 - p)", "p", lambda p, z, t: 1 - p),
    ("nonlinear", "p * h", "ph", lambda p, h, z, t: p * h),
    ("nonlinear", "4 * p * (1 - p)", "p", lambda p, z, t: 4 * p * (1 - p)),
    ("nonlinear", "exp(-h) / p", "ph", lambda p, h, z, t: exp(-h) / p),
    ("nonlinear", "max(p, 0.5)", "p", lambda p, z, t: max(p, 0.5)),
]
WITH_COVARIATE = [
    ("covariates", "h^z", "h", lambda h, z, t: h**z),
    ("covariates", "p * z", "p", lambda p, z, t: p * z),
]
WITH_TIME = [
    ("time", f"exp(-p * min(time, {CALM}))", "p", lambda p, z, t: exp(-p * min(t, CALM))),
    ("time", f"h * (1 + sin(min(time, {CALM})))", "h", lambda h, z, t: h * (1 + sin(min(t, CALM)))),
    ("time", f"if(time < {STEP}, p, h)", "ph", lambda p, h, z, t: p if t < STEP else h),
]


@dataclass
class Row:
    time: float
    z: float
    y: float | None = None
    is_entry: bool = False


def between(low, high, share):
    return low + (high - low) * share


def normal_density(y, mean, sd):
    return exp(-(((y - mean) / sd) ** 2) / 2) / (sd * sqrt(2 * pi))


class Model:
    """`readers` find the shares in a `Member` of the product. No member has negative `slacks`."""

    def __init__(self, seed):
        self.random = random = Random(f"constant {seed}")
        self.size = random.randint(2, 4)
        self.features, self.lines, self.readers, self.slacks = set(), [], [], []
        self.unknowns, self.rates, self._intervals = set(), {}, []
        self.has_covariate = random.random() < 0.35
        self.timing = random.choice(["constant"] * 5 + ["settling", "settling", "gompertz"])
        self.has_death = self.timing == "gompertz" or random.random() < 0.5
        self.living = range(self.size - self.has_death)
        self.is_exact = self.has_death and random.random() < 0.4
        self._is_crowd = self.has_covariate and random.random() < 0.2
        self._room = random.choice([1, 2, 2, 3, 4])  # for the rates' unknowns
        self.subjects = [self._rows(k) for k in range(MOST_VARIANTS + 2 if self._is_crowd else 2)]
        self._add_rates()
        self._add_initial()
        self._add_output()
        self._add_action()

    def text(self):
        lines = ["assume constant rates", "start 0", f"states {names(np.ones(self.size))[1:-1]}", *self.lines]
        lines += ["covariate z measured  # icm: allow unused"] * self.has_covariate
        return "\n".join(lines + [f"exact s{self.size - 1}"] * self.is_exact) + "\n"

    def data(self):
        table = defaultdict(list)
        for subject, rows in enumerate(self.subjects):
            for row in rows:
                cells = {"subject": f"n{subject:04}", "time": row.time, "y": "" if row.y is None else row.y}
                cells |= {"state": f"s{self.size - 1}" * row.is_entry} | {"z": row.z}
                for name in list(cells)[: 4 + self.has_covariate]:
                    table[name].append(str(cells[name]))
        return dict(table)

    def matrix(self, member, z, time):
        matrix = np.zeros((self.size, self.size))
        for (x, y), rate in self.rates.items():
            matrix[x, y] = rate(member, z, time)
        return matrix - np.diag(matrix.sum(axis=1))

    def value(self, member, name):
        return between(*PARAMETERS[name], member[name])

    def lifetime(self, member):
        """By then Gompertz's hazard has added up to 36, which leaves 2e-16 alive."""
        slope = self.value(member, "slope")
        return log(1 + 36 * slope / self.value(member, "base")) / slope

    def _rows(self, subject):
        random, rows, time = self.random, [], 0.0
        for _ in range(random.choice([1, 2] if self._is_crowd else [1, 2, 3, 5])):
            time += random.choice([0.25, 0.5, 1.0])
            z = random.choice([1.0, 1.0, 2.0]) if self.has_covariate else 1.0
            if self._is_crowd:
                z = 1 + (subject + random.choice([0, 0, 0, 1])) / 1024
            rows.append(Row(time, z, random.choice([0, 1])))
        if self.is_exact and random.random() < 0.5:
            rows.append(Row(time + 0.5, z, is_entry=True))
        return rows

    def _declare(self, name):
        if name not in self.unknowns:
            low, high = PARAMETERS[name]
            self.unknowns.add(name)
            self.lines.append(f"param {name} in [{low}, {high}]")
            self.readers.append(lambda found, _: {name: (found.parameters[name] - low) / (high - low)})

    def _add_rates(self):
        random, last = self.random, self.size - 1
        if self.is_exact:
            self.features.add("exact entries")
        for x in self.living:
            targets = [(x + 1) % self.size]
            targets += [y for y in range(self.size) if y not in (x, *targets) and random.random() < 0.5]
            if self.timing == "gompertz":
                self._gompertz(x)
                targets = [y for y in targets if y != last]
            if len(targets) > 1 and len(self.unknowns) < self._room and random.random() < 0.3:
                self._hull(x, targets.pop(), targets.pop())
            for y in targets:
                self._edge(x, y)
        if any(re.search(r"\bz\b", line) for line in self.lines):
            self.features.add("covariates")
        if len(self._intervals) > 1 and random.random() < 0.7:
            self._constrain(*random.sample(self._intervals, 2))

    def _gompertz(self, x):
        self.features.add("gompertz")
        for name in ("base", "slope"):
            self._declare(name)
        factor = 1 + x / 4
        self.lines.append(f"rate s{x} -> s{self.size - 1} = {factor} * base * exp(slope * time)")
        self.rates[x, self.size - 1] = lambda member, z, t: (
            factor * self.value(member, "base") * exp(self.value(member, "slope") * t)
        )

    def _edge(self, x, y):
        random, size = self.random, self.random.choice([0.2, 0.5, 1.0, 2.0])
        is_timed = self.timing == "settling"
        formulas = FORMULAS + WITH_COVARIATE * 3 * self.has_covariate + WITH_TIME * 3 * is_timed
        has_room = len(self.unknowns) < self._room
        formulas = [each for each in formulas if has_room or set(each[2]) <= self.unknowns]
        if has_room and (random.random() < 0.55 or self._is_crowd):
            self._interval(x, y, size * random.choice([0, 0.25, 0.5, 0.5, 0.5, 0.8, 0.8]), size)
        elif formulas and random.random() < 0.8:
            feature, text, used, function = random.choice(formulas)
            self.features.add(feature)
            for name in used:
                self._declare(name)
            self.lines.append(f"rate s{x} -> s{y} = {size} * {text}")
            self.rates[x, y] = lambda member, z, t: (
                size * function(*(self.value(member, n) for n in used), z, t)
            )
        else:
            self.lines.append(f"rate s{x} -> s{y} = {size}" + " * z" * self.has_covariate)
            self.rates[x, y] = lambda member, z, t: size * z

    def _interval(self, x, y, low, high):
        """One that follows the covariate has an unknown for each of its values."""
        follows = self.has_covariate and self.random.random() < (0.8 if self._is_crowd else 0.4)
        is_timed = self.timing == "settling" and self.random.random() < 0.5
        text = " * z" * follows + f" / (1 + min(time, {CALM}))" * is_timed
        self.features |= {"pooled"} if follows and self._is_crowd else set()
        self.features |= {"time"} if is_timed else set()
        self.features |= set() if low else {"rates from 0"}

        def factor(z, t):
            return z**follows / (1 + min(t, CALM)) ** is_timed

        def read(found, rows):
            rates = {
                (x, y, row.z**follows): found.matrix_at(row.time)[x, y] / factor(row.z, row.time)
                for row in rows
                if row.time < found.course.end  # at its end a course has the rates that held until then
            }
            return {name: (rate - low) / (high - low) for name, rate in rates.items()}

        self.unknowns.add((x, y, 1.0))
        self.readers.append(read)
        self.lines.append(f"rate s{x} -> s{y} in [{low}{text}, {high}{text}]")
        self.rates[x, y] = lambda member, z, t: between(low, high, member[x, y, z**follows]) * factor(z, t)
        self._intervals += [(x, y, low, high)] * (not text)

    def _hull(self, x, a, b):
        points = np.array(self.random.sample([(0.2, 1), (1, 0.3), (0.9, 1.1), (0.4, 0.4)], 3))
        sides, weights = points[1:] - points[0], [("hull", x, k) for k in (1, 2)]
        self.features.add("hulls")
        self.unknowns.update(weights)
        self.slacks.append(lambda member: 1 - sum(member[name] for name in weights))
        self.lines.append(
            f"rate s{x} -> (s{a}, s{b}) in hull({', '.join(str(tuple(p)) for p in points.tolist())})"
        )
        for k, y in enumerate((a, b)):
            self.rates[x, y] = lambda member, z, t, k=k: (
                points[0, k] + sides[:, k] @ [member[n] for n in weights]
            )

        def read(found, _):
            return dict(
                zip(weights, np.linalg.solve(sides.T, found.matrix[x, [a, b]] - points[0]), strict=True)
            )

        self.readers.append(read)

    def _constrain(self, first, second):
        weight = self.random.choice([1, 1, -1, 2])
        limit = round(sum(first[2:]) / 2 + weight * sum(second[2:]) / 2, 4)
        a, b = (self.rates[each[:2]] for each in (first, second))
        terms = [f"rate(s{x} -> s{y})" for x, y, *_ in (first, second)]
        self.features.add("constraints")
        self.lines.append(f"constraint {terms[0]} + ({weight}) * {terms[1]} <= {limit}")
        self.slacks.append(lambda member: limit - a(member, 1.0, 0) - weight * b(member, 1.0, 0))

    def _add_initial(self):
        places = np.eye(self.size)
        kinds = ["known"] * 4 + ["interval", "free"] + ["tied", "squared"] * ("p" in self.unknowns)
        kind = self.random.choice(kinds) if len(self.living) > 1 else "known"
        texts, chance = {
            "known": (["= 1"], lambda member: 1),
            "interval": (["in [0.3, 0.8]", "in [0, 1]"], lambda member: between(0.3, 0.8, member["start"])),
            "free": (["in [0, 1]"] * 2, lambda member: member["start"]),
            "tied": (["= p", "= 1 - p"], lambda member: self.value(member, "p")),
            "squared": (["= p^2", "= 1 - p^2"], lambda member: self.value(member, "p") ** 2),
        }[kind]
        self.lines += [f"initial s{x} {text}" for x, text in enumerate(texts)]
        self.initial = lambda member: between(places[1], places[0], chance(member))
        self.features |= set() if kind == "known" else {"initial sets"}
        if kind in ("interval", "free"):
            low, high = (0.3, 0.8) if kind == "interval" else (0, 1)
            self.unknowns.add("start")
            self.readers.append(lambda found, _: {"start": (found.initial[0] - low) / (high - low)})

    def _add_output(self):
        """Only the first state's may be uncertain."""
        self.is_discrete = self.random.random() < 0.5
        key, low, high = (
            (1, 0.1, 0.4) if self.is_discrete else self.random.choice([("mean", -0.4, 0.4), ("sd", 0.6, 1)])
        )
        if self.random.random() < 0.3:
            self.features.add("uncertain outputs")
            self.unknowns.add("output")
            self.readers.append(
                lambda found, _: {"output": (found.outputs["y"]["s0"][key] - low) / (high - low)}
            )
        else:
            high = low
        own, rest = (f"[{a:g}, {b:g}]" if a < b else f"{a:g}" for a, b in ((low, high), (1 - high, 1 - low)))
        first = {
            1: f"Categorical(1: {own}, 0: {rest})",
            "mean": f"Normal({own}, 1)",
            "sd": f"Normal(0, {own})",
        }
        others = "Categorical(1: 0.75, 0: 0.25)" if self.is_discrete else "Normal(1, 1)"
        self.lines.append(f"output y {{ s0: {first[key]}, else: {others} }}")

        def likelihood(member, y):
            value = between(low, high, member["output"]) if low < high else low
            if self.is_discrete:
                chances = np.append(value, np.full(self.size - 1, 0.75))
                return chances if y else 1 - chances
            own = normal_density(y, value, 1) if key == "mean" else normal_density(y, 0, value)
            return np.append(own, np.full(self.size - 1, normal_density(y, 1, 1)))

        self.likelihood = likelihood

    def _add_action(self):
        self.has_action = len(self.living) > 1 and self.random.random() < 0.3
        self.action_times = []
        if self.has_action:
            self.features.add("imprecise actions")
            self.unknowns.add("action")
            self.action_times = self.random.sample([0.375, 1.0, 2.0, 6.0], self.random.randint(1, 2))
            self.lines.append("action mend { s1: Categorical(s0: [0.5, 0.9], s1: [0.1, 0.5]) }")
            self.lines += [f"do mend at {time}" for time in self.action_times]
            self.readers.append(lambda found, _: {"action": (found.actions["mend"]["s1"]["s0"] - 0.5) / 0.4})

    def action(self, member):
        matrix, chance = np.eye(self.size), between(0.5, 0.9, member["action"])
        matrix[1, :2] = chance, 1 - chance
        return matrix
