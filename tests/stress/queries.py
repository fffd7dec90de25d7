"""A random query, as text and as a payoff for the solver."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stress.averages import least_average
from stress.models import names, tidy
from stress.outputs import DISCRETE, log_likelihoods

ENDLESS = 1e200  # stands for an infinite total
FINE = 1e45  # for missing a set: it outweighs any total, even at the least chance that a model can have


@dataclass
class Query:
    """`payoff(solver, sign)` gives (sign times the payoff, its time, visits). The evidence has none.

    `mirror` is the query for the negated payoff, or for the complement of a probability.
    """

    kind: str
    body: str
    mirror: str | None
    payoff: Callable | None
    values: np.ndarray | None = None
    until: float = np.inf
    decisions: tuple = ()  # the time and name of each `do` in the condition
    paid: np.ndarray | None = None  # on each jump, by source and target
    has_race: bool = False  # of the first two visits, only the earlier counts
    z: float | None = None  # the covariate from the last reading on

    @property
    def is_probability(self):
        return self.body.startswith("P")

    @property
    def keeps_digits(self):
        """Whether it is a total that cannot be negative, and has no mirror that is."""
        return self.kind in ("wait", "total until") or "time in" in self.body

    def asked(self, body=None):
        """The body, or another, with the condition."""
        premises = [f"data until {self.until}"] * (self.until < np.inf)
        premises += [f"do {name} at {time}" for time, name in self.decisions]
        premises += [f"with z = {self.z}"] * bool(self.z)
        condition = " | " * bool(premises) + ", ".join(premises)
        if self.kind == "evidence":
            condition = condition.removeprefix(" | data")
        return f"{(body or self.body)[:-1]}{condition})"

    def functions(self):
        lines = []
        if self.values is not None:
            for name, sign in (("f", 1), ("g", -1)):
                entries = [f"s{x}: {sign * value}" for x, value in enumerate(self.values.tolist())]
                for x, y in np.argwhere(self.paid) if self.paid is not None else ():
                    entries.append(f"s{x} -> s{y}: {sign * self.paid[x, y]}")
                lines.append(f"function {name} {{ {', '.join(entries)} }}\n")
        return "".join(lines)

    def text(self):
        bodies = {"q": self.body, "mirror": self.mirror}
        return self.functions() + "".join(
            f"query {name} = {self.asked(b)}\n" for name, b in bodies.items() if b
        )


def random_query(model, kind=None):
    """`kind` makes a query from the model and the time of the last reading used."""
    random, kinds = model.random, [_state, _state, _mean, _mean, _evidence, _window]
    if model.kind != "large":
        kinds += [_event, _event, _reading, _reach, _long_run, _wait, _endless_total]
    times = [each.time for each in model.readings]
    until = random.choice(times) if times and random.random() < 0.25 else np.inf
    query = random.choice(kinds)(model, model.last_reading(until))
    if 0.57 < model.engineer.random() < 0.75:  # a stretch that spares the seeds which tests name
        kinds = (
            [_paid_window]
            if model.kind == "large"
            else [_until, _paid_window, _paid_window, _total_until, _paid_for_ever]
        )
        query = model.engineer.choice(kinds)(model, model.last_reading(until))
    if kind:
        query = kind(model, model.last_reading(until))
    query.until = until
    if model.actions and query.kind != "evidence":
        count = model.acting.choice([0, 1, 1, 2])
        query.decisions = tuple(
            (model.time_to_act(model.last_reading(until)), model.acting.choice("ab")) for _ in range(count)
        )
    return query


def _time(model, last):
    times = [each.time for each in model.readings]
    later = tidy(last + model.gap())
    return model.random.choice([last, later, later, tidy(last * 0.375), model.random.choice([0.0, *times])])


def _values(model, offsets=(0,)):
    random = model.random
    scale, offset = (2.0 ** random.randint(-30, 30), random.choice(offsets)) if model.is_extreme else (1, 0)
    steps = [random.randint(-2, 2) if model.has_ties else random.randint(-99, 99) / 8 for _ in model.rows]
    return (np.array(steps, float) + offset) * scale


def _at(payoff, time):
    return lambda solver, sign: (sign * payoff, time, ())


def _state(model, last):
    mask, time = model.some_states(), _time(model, last)
    return Query("state", f"P({names(mask)} at {time})", f"P({names(~mask)} at {time})", _at(mask, time))


def _mean(model, last):
    values, time = _values(model, (0, 1e3, -1e6, 1e9, 1e12)), _time(model, last)
    return Query("mean", f"E(f at {time})", f"E(g at {time})", _at(values, time), values)


def _evidence(model, last):
    return Query("evidence", "log_evidence(data)", None, None)


def _reading(model, last):
    if not model.family.endswith(DISCRETE):
        return _state(model, last)
    time, (least, most) = _time(model, last), np.exp(log_likelihoods(model.family, 1, model.numbers))
    return Query(
        "reading", f"P(y = 1 at {time})", None, lambda _, sign: (least if sign > 0 else -most, time, ())
    )


def _event(model, last):
    visits, atoms, truths, memory = [], [], [], np.arange(4)
    for bit in (1, 2):
        mask, (a, b) = model.some_states(), sorted(_time(model, last) for _ in "ab")
        word = model.random.choice(["at", "ever", "always"])
        atoms.append(f"{names(mask)} at {b}" if word == "at" else f"{word} {names(mask)} during [{a}, {b}]")
        visits.append((~mask if word == "always" else mask, b if word == "at" else a, b))
        truths.append((memory & bit > 0) != (word == "always"))
    word, join = model.random.choice([("and", np.logical_and), ("or", np.logical_or)])
    formula, table = f" {word} ".join(atoms), np.outer(join(*truths), np.ones(model.size))
    end = max(last, *(b for _, _, b in visits))
    return Query("event", f"P({formula})", f"P(not ({formula}))", lambda _, sign: (sign * table, end, visits))


def _reach(model, last):
    mask, start, table = model.some_states(), _time(model, last), np.outer([0, 1], np.ones(model.size))

    def payoff(solver, sign):
        end = max(start, solver.settled) + solver.for_ever()
        return sign * table, end, [(mask, start, end)]

    window = f"during [{start}, infinity]"
    return Query("reach", f"P(ever {names(mask)} {window})", f"P(always {names(~mask)} {window})", payoff)


def _long_run(model, last):
    mask = model.some_states()
    body, mirror = (f"P({names(each)} at infinity)" for each in (mask, ~mask))
    return Query(
        "long run", body, mirror, lambda solver, sign: (sign * mask, solver.settled + solver.for_ever(), ())
    )


def _window(model, last, paid=None):
    random, values, start = (
        model.random,
        _values(model, (0, 0, 1e6)),
        tidy(last + model.random.choice([0, 0.5])),
    )
    discount = random.choice([0, 0, 1 / 8, 2.0 ** random.randint(-20, 10) if model.is_extreme else 1])
    is_endless = discount and model.kind != "large" and random.random() < 0.4
    end = np.inf if is_endless else start + (model.gap() if start < 100 else 64)
    window = f"during [{start}, {'infinity' if is_endless else end}]" + f" discount {discount}" * (
        discount > 0
    )

    def payoff(solver, sign):
        return (
            solver.total(
                sign * values,
                start,
                90 / discount if is_endless else end - start,
                discount,
                paid=_times(sign, paid),
            ),
            start,
            (),
        )

    return Query("total", f"E(f {window})", f"E(g {window})", payoff, values, paid=paid)


def _times(sign, paid):
    return None if paid is None else sign * paid


def _payments(model, signs=(1,)):
    paid = np.zeros((model.size, model.size))
    for x, row in enumerate(model.rows):
        for y in row.targets:
            paid[x, y] = model.random.choice([0, 1, 2.5, 40]) * model.random.choice(signs)
    return paid


def _paid_window(model, last):
    query = _window(model, last, _payments(model, model.random.choice([(1,), (1,), (1, -1)])))
    if model.random.random() < 0.5:
        query.values *= 0
    return query


def _until(model, last):
    random, memory = model.random, np.arange(8)
    barred, goal, other = (model.some_states() for _ in "abc")
    a, b = sorted(_time(model, last) for _ in "ab")
    is_endless = random.random() < 0.3
    formula = f"not {names(barred)} until {names(goal)} during [{a}, {'infinity' if is_endless else b}]"
    truth, visits = memory & 1 > 0, []
    if random.random() < 0.4:
        visits.append((other, time := _time(model, last), time))
        formula += f" or {names(other)} at {time}"
        truth |= memory & 4 > 0

    def payoff(solver, sign):
        end = max(last, b, *(time for _, _, time in visits))
        end = max(end, solver.settled) + solver.for_ever() if is_endless else end
        race = [(mask, a, end if is_endless else b) for mask in (goal, barred & ~goal)]
        return sign * np.outer(truth[: 4 << len(visits)], np.ones(model.size)), end, race + visits

    return Query("until", f"P({formula})", f"P(not ({formula}))", payoff, has_race=True)


def _unending(reward, start, stops, paid=None, fine=0.0):
    """A total that is never negative. It is infinite where twice the horizon gives about twice as much.

    Twice the horizon also doubles the `fine` for not having stopped by then.
    """

    def payoff(solver, sign):
        once, twice = (
            solver.total(
                sign * 1.0 * reward,
                start,
                k * (solver.settled + solver.for_ever()),
                0.0,
                stops,
                _times(sign, paid),
                sign * k * fine,
            )
            for k in (1, 2)
        )
        settled = np.where(abs(twice - once) <= 1e-12 * abs(once), twice, np.nan)
        return np.where(abs(twice) > 1.5 * abs(once), sign * ENDLESS, settled), start, ()

    return payoff


def _wait(model, last):
    mask = model.some_states()
    return Query("wait", f"E(time until {names(mask)} after {last})", None, _unending(~mask, last, mask))


def _endless_total(model, last):
    mask = model.some_states()
    body = f"E(time in {names(mask)} during [{last}, infinity])"
    return Query("endless total", body, None, _unending(mask, last, None))


def _sparse_values(model):
    return np.abs(_values(model)) * [model.random.random() < 0.4 for _ in model.rows]


def _total_until(model, last):
    mask, values = model.some_states(), _sparse_values(model)
    paid = _payments(model) if model.random.random() < 0.6 else None
    payoff = _unending(values * ~mask, last, mask, paid, FINE)
    return Query("total until", f"E(f until {names(mask)} after {last})", None, payoff, values, paid=paid)


def _paid_for_ever(model, last):
    values, paid = _sparse_values(model), _payments(model, (0, 1))
    body, mirror = (f"E({name} during [{last}, infinity])" for name in "fg")
    return Query("endless total", body, mirror, _unending(values, last, None, paid), values, paid=paid)


def average(model, last):
    mask = model.some_states()
    values, paid = (
        (None, None) if model.random.random() < 0.4 else (_values(model), _payments(model, (0, 1, 1, -1)))
    )

    def payoff(solver, sign):
        reward = 1.0 * mask if values is None else values
        return least_average(solver, sign * reward, _times(sign, paid)), solver.settled, ()

    bodies = (f"average({names(mask)})", None) if values is None else ("average(f)", "average(g)")
    return Query("average", *bodies, payoff, values, paid=paid)


def forecast(model, last):
    mask, time = model.some_states(), tidy(last + model.gap())
    return Query("state", f"P({names(mask)} at {time})", None, _at(mask, time))


def looking_ahead(model, last):
    """A query on which a change of the rates after the last reading bears."""
    return model.random.choice([forecast, forecast, _window, _paid_window, _wait, _long_run, average])(
        model, last
    )
