"""A random query or formula of queries, as text and as a function of a member."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from stress.constant.solver import Walk
from stress.models import names


@dataclass
class Part:
    kind: str
    text: str
    value: Callable  # of a walk


@dataclass
class Query:
    """`value` takes a member and a row of the results. A formula over the cohort has just one."""

    features: set
    text: str
    value: Callable
    z: float | None  # that its first part takes from the last reading on


def random_query(model):
    random, lines = model.random, []
    kinds = [_state, _state, _evidence, _event, _until, _total, _total, _wait, _long_run, _average, _reading]
    part = random.choice(kinds)(model, lines)
    features = {part.kind}
    form = random.choice(
        ["plain"] * 4
        + ["differences", "ratios", "means and totals"]
        + ["with"] * 4 * ("covariates" in model.features)
    )
    if form == "with" and part.kind in ("evidence", "events", "states"):
        part = _total(model, lines)
        features = {part.kind}
    other = part if form == "with" else random.choice([_state, _total])(model, lines)
    if form == "with":
        part = _conditioned(part, "with z = 3", z=3.0)
    elif model.has_action and part.kind != "evidence" and random.random() < 0.4:
        part = _conditioned(part, "do mend at last + 0.125", delay=0.125)

    def of(each, member, subject):
        return each.value(Walk(model, member, model.subjects[subject]))

    def mean(member, _):
        return np.mean([of(part, member, k) for k in range(len(model.subjects))])

    if form == "means and totals" and len(model.subjects) > 2:
        form = "plain"
    difference = f"{part.text} - {other.text}", lambda m, k: of(part, m, k) - of(other, m, k)
    text, value = {
        "plain": (part.text, lambda m, k: of(part, m, k)),
        "with": random.choice([difference, difference, (part.text, lambda m, k: of(part, m, k))]),
        "differences": difference,
        "ratios": (
            f"{part.text} / (0.25 + {other.text})",
            lambda m, k: of(part, m, k) / (0.25 + of(other, m, k)),
        ),
        "means and totals": random.choice(
            [(f"mean({part.text})", mean), (f"total({part.text})", lambda m, k: 2 * mean(m, k))]
        ),
    }[form]
    return Query(
        features | {form}, "\n".join([*lines, f"query q = {text}\n"]), value, 3.0 if form == "with" else None
    )


def _conditioned(part, premise, z=None, delay=None):
    def value(walk):
        return part.value(replace(walk, z=z, action_times=() if delay is None else (walk.last + delay,)))

    return Part(part.kind, f"{part.text[:-1]} | {premise})", value)


def _some_states(model):
    chosen = model.random.sample(range(model.size), model.random.randint(1, model.size - 1))
    return np.isin(np.arange(model.size), chosen)


def _chance(walk, times, remember, truth):
    finite = [time for time in times if time < np.inf]
    return walk.posterior(max(walk.last, *times), remember, finite).sum(axis=1) @ truth


def _spelt(time):
    return "infinity" if time == np.inf else time


def _state(model, _):
    mask, time = _some_states(model), model.random.choice([0.125, 0.5, 1.0, 2.5, 7.0])

    def remember(memory, state, now):
        return memory | int(now == time and mask[state])

    return Part(
        "states", f"P({names(mask)} at {time})", lambda walk: _chance(walk, [time], remember, [0, 1, 0, 1])
    )


def _evidence(*_):
    return Part("evidence", "log_evidence(data)", lambda walk: np.log(walk.joint(walk.last).sum()))


def _window(model):
    begin = model.random.choice([0.0, 0.3, 1.6])
    return begin, begin + model.random.choice([0.6, 2.1, 5.1, np.inf])


def _event(model, _):
    (a, b), time = _window(model), model.random.choice([0.7, 2.2])
    visited, held = _some_states(model), _some_states(model)
    word, truth = model.random.choice([("and", [0, 0, 0, 1]), ("or", [0, 1, 1, 1])])

    def remember(memory, state, now):
        return memory | int(a <= now <= b and visited[state]) | 2 * int(now == time and held[state])

    text = f"P(ever {names(visited)} during [{a}, {_spelt(b)}] {word} {names(held)} at {time})"
    return Part("events", text, lambda walk: _chance(walk, [a, b, time], remember, truth))


def _until(model, _):
    (a, b), goal, barred = _window(model), _some_states(model), _some_states(model)

    def remember(memory, state, now):
        return memory if memory or not a <= now <= b else 1 if goal[state] else 2 * int(barred[state])

    text = f"P(not {names(barred)} until {names(goal)} during [{a}, {_spelt(b)}])"
    return Part("events", text, lambda walk: _chance(walk, [a, b], remember, [0, 1, 0, 0]))


def _function(model, lines):
    """Its name, its amounts in the states, and those on the jumps. The dead gain nothing."""
    random, name = model.random, f"f{len(lines)}"
    reward, paid = np.zeros(model.size), np.zeros((model.size, model.size))
    reward[model.living] = [random.choice([0.5, 1, 3]) for _ in model.living]
    entries = [f"s{x}: {amount}" for x, amount in enumerate(reward)]
    for x, y in random.sample(sorted(model.rates), random.randint(0, 1)):
        paid[x, y] = random.choice([1, 5])
        entries.append(f"s{x} -> s{y}: {paid[x, y]}")
    lines.append(f"function {name} {{ {', '.join(entries)} }}  # icm: allow unused")
    return name, reward, paid


def _total(model, lines):
    name, reward, paid = _function(model, lines)
    length = model.random.choice([1.5, 5, np.inf])
    discount = model.random.choice([0, 0.25]) if model.has_death or length < np.inf else 0.25
    end = "infinity" if length == np.inf else f"last + {length}"
    text = f"E({name} during [last, {end}]" + f" discount {discount}" * (discount > 0) + ")"
    stops = np.zeros(model.size, dtype=bool)
    kind = "endless totals" if length == np.inf else "totals"
    return Part(
        kind, text, lambda walk: walk.total(walk.last, walk.last + length, reward, paid, discount, stops)
    )


def _wait(model, lines):
    stops = _some_states(model)
    stops[-1] |= model.has_death
    name, reward, paid = _function(model, lines) if model.random.random() < 0.5 else ("time", 1, 0)
    text = f"E({name} until {names(stops)} after last)"
    return Part("waits", text, lambda walk: walk.total(walk.last, np.inf, reward, paid, 0, stops))


def _long_run(model, lines):
    if model.timing == "gompertz":  # its rates never settle
        return _total(model, lines)
    mask = _some_states(model)
    return Part("at infinity", f"P({names(mask)} at infinity)", lambda walk: walk.posterior(np.inf)[0] @ mask)


def _average(model, lines):
    if model.timing == "gompertz":
        return _wait(model, lines)
    name, reward, paid = _function(model, lines)

    def value(walk):
        return walk.posterior(np.inf)[0] @ (reward + (walk.matrix(walk.settled) * paid).sum(axis=1))

    return Part("averages", f"average({name})", value)


def _reading(model, lines):
    if not model.is_discrete:
        return _long_run(model, lines)
    delay = model.random.choice([0.75] + [np.inf] * (model.timing != "gompertz"))

    def value(walk):
        return walk.posterior(walk.last + delay)[0] @ model.likelihood(walk.member, 1)

    return Part("readings", f"P(y = 1 at {'infinity' if delay == np.inf else f'last + {delay}'})", value)
