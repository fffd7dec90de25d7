"""Random rows and initial sets, each as text and as vertices worked out in fractions."""

import itertools
from dataclasses import dataclass
from fractions import Fraction

import numpy as np


@dataclass
class Row:
    """`factor` is the text by which a covariate multiplies every rate. `shapes` multiply the vertices."""

    kind: str
    lines: list
    targets: list
    vertices: np.ndarray
    factor: str = ""
    shapes: np.ndarray | None = None


def spell(number):
    return repr(float(number))


def rounded(number):
    return Fraction(f"{float(number):.3g}")


def cut_box(lower, upper, weights, limit, is_equality=False):
    """The vertices of the box's part in which weights . x <= limit, or = limit."""
    found = set()
    for corner in itertools.product(*({a, b} for a, b in zip(lower, upper, strict=True))):
        room = limit - sum(w * x for w, x in zip(weights, corner, strict=True) if w)
        if room == 0 or (room > 0 and not is_equality):
            found.add(corner)
        for k, weight in enumerate(weights):
            if weight and corner[k] == lower[k] < (moved := corner[k] + room / weight) < upper[k]:
                found.add((*corner[:k], moved, *corner[k + 1 :]))
    return sorted(found)


def random_row(random, x, targets, rate, factor, kinds=None):
    """`rate()` draws a positive rate."""
    kind = random.choice(kinds or DRAWN_KINDS)
    heads = [f"rate s{x} -> s{y}" for y in targets]
    lines, vertices = KINDS[kind](random, x, targets, heads, rate, factor)
    return Row(kind, lines, targets, np.array(vertices, float), factor)


def _ends(random, count, rate):
    pairs = []
    for _ in range(count):
        high = rate()
        low = random.choice([0, rate(), rate(), rounded(high / 2), rounded(high * Fraction(9, 10))])
        pairs.append(sorted([low, high]))
    return list(zip(*pairs, strict=True))


def _interval_lines(heads, lower, upper, factor):
    ends = zip(heads, lower, upper, strict=True)
    return [f"{head} in [{spell(a)}{factor}, {spell(b)}{factor}]" for head, a, b in ends]


def _fixed(random, x, targets, heads, rate, factor):
    point = [rate() for _ in heads]
    return [f"{head} = {spell(each)}{factor}" for head, each in zip(heads, point, strict=True)], [point]


def _intervals(random, x, targets, heads, rate, factor):
    lower, upper = _ends(random, len(heads), rate)
    return _interval_lines(heads, lower, upper, factor), cut_box(lower, upper, [0] * len(heads), 0)


def _hull(random, x, targets, heads, rate, factor):
    if len(heads) == 1:
        return _intervals(random, x, targets, heads, rate, factor)
    points = [[rate() * (random.random() > 0.25) for _ in heads] for _ in range(random.randint(1, 3))]
    points.append(random.choice([points[0][::-1], points[0], [rate() for _ in heads]]))
    spelt = ", ".join("(" + ", ".join(spell(each) + factor for each in point) + ")" for point in points)
    return [f"rate s{x} -> ({', '.join(f's{y}' for y in targets)}) in hull({spelt})"], points


def _constraint(random, x, targets, heads, rate, factor):
    lower, upper = _ends(random, len(heads), rate)
    weights = random.choice([[1] * len(heads), [-1] * len(heads), [1, -2, 3][: len(heads)]])
    sums = sorted(np.dot(weights, corner) for corner in cut_box(lower, upper, [0] * len(heads), 0))
    limit = random.choice([random.choice(sums), (sums[0] + sums[-1]) / 2])
    if Fraction(spell(limit)) != limit or factor:
        limit = rounded((sums[0] + sums[-1]) / 2)
    lines, is_equality = _interval_lines(heads, lower, upper, factor), random.random() < 0.25
    if (factor and not sums[0] < limit < sums[-1]) or not sums[0] <= limit <= sums[-1]:
        return lines, cut_box(lower, upper, [0] * len(heads), 0)
    total = " + ".join(f"({w}) * rate(s{x} -> s{y})" for w, y in zip(weights, targets, strict=True))
    lines.append(f"constraint {total} {'=' if is_equality else '<='} {spell(limit)}{factor}")
    return lines, cut_box(lower, upper, weights, limit, is_equality)


def _parameter(random, x, targets, heads, rate, factor):
    """Rates that rise or fall with p, which all such rows share, or with a parameter of their own."""
    name = random.choice(["p", f"p{x}"])
    forms = [(name, 0, 1), (f"(1 - {name})", 1, 0), (f"(1 + {name})", 1, 2)]
    terms = [(rate(), *random.choice(forms)) for _ in heads]
    lines = [f"{head} = {spell(t[0])} * {t[1]}{factor}" for head, t in zip(heads, terms, strict=True)]
    return [*lines, f"param {name} in [0, 1]"], [[t[0] * t[end] for t in terms] for end in (2, 3)]


def _formula(random, x, targets, heads, rate, factor):
    """Each rate ranges on its own, over all that its formula in `FORMULA_PARAMETERS` can be."""
    forms = [
        ("4 * r * (1 - r)", 0.75, 1),
        ("w^2", 0, 1),
        ("r * 2^w", 0.125, 1.5),
        ("r / (1 + w^2)", 0.125, 0.75),
    ]
    terms = [(rate(), *random.choice(forms)) for _ in heads]
    lines = [f"{head} = {spell(t[0])} * {t[1]}{factor}" for head, t in zip(heads, terms, strict=True)]
    return lines, list(itertools.product(*((t[0] * t[2], t[0] * t[3]) for t in terms)))


FORMULA_PARAMETERS = {"r": "[0.25, 0.75]", "w": "[-1, 1]"}
DRAWN_KINDS = ("fixed", "intervals", "intervals", "hull", "constraint", "parameter")
KINDS = {
    "fixed": _fixed,
    "intervals": _intervals,
    "hull": _hull,
    "constraint": _constraint,
    "parameter": _parameter,
    "formula": _formula,
}


def random_initial(random, size):
    """Lines, and the extreme distributions."""
    kind, states = random.randrange(6), random.sample(range(size), min(size, 3))
    places, count = np.eye(size)[states], len(states)
    if kind == 0:
        return [], np.eye(size)
    if kind <= 2:
        return ["initial s0 = 1"], np.eye(size)[:1]
    if kind == 3:
        points = [random.sample(random.choice([[1, 0], [0.25, 0.75], [1e-9, 0.999999999]]), 2) for _ in "abc"]
        spelt = ", ".join(str(tuple(point)) for point in points)
        return [f"initial (s{states[0]}, s{states[1]}) in hull({spelt})"], np.array(points) @ places[:2]
    lower = [Fraction(random.choice(["0", "0", "1e-9", "0.1", "0.3"])) for _ in states]
    upper = [Fraction(random.choice(["0.5", "0.7", "1"])) for _ in states]
    lines = _interval_lines([f"initial s{x}" for x in states], lower, upper, "")
    if kind == 5:
        lower, upper = [0] * count, [1] * count
        lines = _interval_lines([f"initial s{x}" for x in states], lower, upper, "")
        lines.append(f"constraint initial(s{states[0]}) <= 0.25")
        upper[0] = Fraction(1, 4)
    return lines, np.array(cut_box(lower, upper, [Fraction(1)] * count, 1, True), float) @ places
