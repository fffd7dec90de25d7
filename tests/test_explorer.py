"""The explorer, against a search that takes one state at a time in Python's own arithmetic."""

import itertools
import math
import random
from fractions import Fraction

import pytest

from icthmc_dsl.analysis import analyse
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.model.formulas.expression import Operation, Variable
from icthmc_dsl.model.parameters.joint.links import Links
from icthmc_dsl.model.system import StateVariable, Synchronisation, System, Transition, Update
from icthmc_dsl.model.system.explorer import explore
from icthmc_dsl.model.system.successors import Successors

SPAN = Span("model.icm")
MEANINGS = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: Fraction(a) / b,
    "^": lambda a, b: Fraction(a) ** b,
    "mod": lambda a, b: a % b,
    "min": min,
    "max": max,
    "floor": math.floor,
    "negate": lambda a: -a,
    "not": lambda a: not a,
    "<": lambda a, b: a < b,
    "<=": lambda a, b: a <= b,
    "=": lambda a, b: a == b,
    "!=": lambda a, b: a != b,
    ">=": lambda a, b: a >= b,
    ">": lambda a, b: a > b,
}


def formula(tree):
    """From a name, a number or a tuple such as ("+", "x", 1)."""
    if isinstance(tree, tuple):
        count = len(tree) - 2 if tree[0] in ("and", "or", "+") else 1
        return (
            Operation((tree[0],) * count, tuple(map(formula, tree[1:])), SPAN) if count else formula(tree[1])
        )
    return Variable(tree) if isinstance(tree, str) else Fraction(tree)


def value(expression, state):
    if not isinstance(expression, Operation):
        return state[expression.name] if isinstance(expression, Variable) else expression
    name, operands = expression.operators[0], expression.operands
    if name == "if":
        return value(operands[1 if value(operands[0], state) else 2], state)
    values = (value(each, state) for each in operands)
    whole = {"and": all, "or": any, "+": sum}
    return whole[name](values) if name in whole else MEANINGS[name](*values)


def transition(name, guard, has_rate=1, **updates):
    changes = tuple(Update(variable, formula(tree), SPAN) for variable, tree in updates.items())
    return Transition(name, SPAN, formula(guard), changes, has_rate=formula(has_rate))


def system(ranges, transitions, synchronisations=(), initial=None):
    """A range is (low, high), or (low, high, start)."""
    variables = tuple(StateVariable(name, *(*ends, ends[0])[:3], SPAN) for name, ends in ranges.items())
    condition = None if initial is None else formula(initial)
    return System(variables, tuple(transitions), SPAN, tuple(synchronisations), condition)


def brute_force(model):
    names = [each.name for each in model.variables]
    starts = [tuple(each.start for each in model.variables)]
    if model.initial is not None:
        every = itertools.product(*(range(each.low, each.high + 1) for each in model.variables))
        starts = [each for each in every if value(model.initial, dict(zip(names, each, strict=True)))]
    groups = [((each,),) for each in model.transitions] + [each.parties for each in model.synchronisations]
    queue, seen, firings = list(starts), set(starts), []
    for source in queue:
        state = dict(zip(names, source, strict=True))
        for parties in groups:
            for parts in itertools.product(*([t for t in each if value(t.guard, state)] for each in parties)):
                if all(value(each.has_rate, state) for each in parts):
                    changes = {u.variable: value(u.value, state) for each in parts for u in each.updates}
                    target = tuple(map(int, (state | changes).values()))
                    firings.append((source, target, parts))
                    if target not in seen:
                        seen.add(target)
                        queue.append(target)
    return sorted(seen), starts, sorted(firings, key=lambda firing: firing[0])


def check(model):
    space = explore(model)
    states = list(zip(*(column.tolist() for column in space.states.columns.values()), strict=True))
    firings = zip(space.sources, space.targets, space.transitions, strict=True)
    found = [(states[source], states[target], space.parts[kind]) for source, target, kind in firings]
    assert (states, [states[each] for each in space.initial], found) == brute_force(model)
    assert space.parts[: len(model.transitions)] == tuple((each,) for each in model.transitions)
    return space


def fault(model):
    with pytest.raises(ModelError) as raised:
        explore(model)
    return raised.value.diagnostics[0]


def random_number(rng, names, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice([*names, *names, rng.randint(-2, 3), Fraction(rng.randint(1, 9), 10)])
    left, right = (random_number(rng, names, depth - 1) for _ in range(2))
    return rng.choice(
        [
            (rng.choice(["+", "-", "*", "min", "max"]), left, right),
            (rng.choice("+-"), left, right),
            (rng.choice(["floor", "negate"]), left),
            ("/", left, rng.choice([3, 10, -2])),
            ("^", left, 2),
            ("if", ("=", right, 0), 1, (rng.choice(["/", "mod"]), left, right)),
        ]
    )


def random_condition(rng, names, depth):
    if not depth or rng.random() < 0.4:
        relation = rng.choice(["<", "<=", "=", "!=", ">=", ">"])
        return (relation, random_number(rng, names, 2), random_number(rng, names, 1))
    left, right = (random_condition(rng, names, depth - 1) for _ in range(2))
    return rng.choice([("and", left, right), ("or", left, right), ("not", left)])


@pytest.mark.parametrize("seed", range(40))
def test_random_systems_are_explored_as_by_brute_force(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr("icthmc_dsl.model.system.quantities._LARGEST_TABLE", 1)
        monkeypatch.setattr("icthmc_dsl.model.system.successors._BATCH_CELLS", 1000)
        monkeypatch.setattr("icthmc_dsl.model.system.numbering._DIRECT_BITS", 0)
    rng = random.Random(seed)
    ranges = {name: (low := rng.randint(-2, 1), low + rng.randint(1, 4)) for name in "xyz"}

    def random_transition(changed):
        updates = {}
        for name in changed:
            low, high = ranges[name]
            whole = ("floor", ("+", name, random_number(rng, "xyz", 2)))
            updates[name] = rng.choice([("+", low, ("mod", whole, high - low + 1)), high, name])
        rate = rng.choice([1, random_number(rng, "xyz", 2)])
        return transition("t", random_condition(rng, "xyz", 2), rate, **updates)

    alone = [random_transition(rng.sample("xyz", rng.randint(0, 2))) for _ in range(rng.randint(0, 5))]
    together = [
        Synchronisation("s", tuple(tuple(map(random_transition, v * rng.randint(1, 3))) for v in owners))
        for owners in rng.sample(["xy", "zyx", "z"], rng.randint(0, 3))
    ]
    corner = ("and", *(("=", name, ends[1]) for name, ends in ranges.items()))
    check(
        system(ranges, alone, together, rng.choice([None, ("or", corner, random_condition(rng, "xyz", 2))]))
    )


def up(name, limit, step=1, **others):
    return transition("up", ("<", name, limit), **{name: ("+", name, step)}, **others)


def down(name, **others):
    return transition("down", (">", name, 0), **{name: ("-", name, 1)}, **others)


DEEP = {
    "a queue": system({"x": (0, 3000)}, [up("x", 3000), down("x")]),
    "from the middle": system({"x": (0, 3000, 1500)}, [up("x", 3000), down("x")]),
    "with phases": system({"p": (0, 2), "x": (0, 1000)}, [up("p", 2), up("x", 1000, p=0), down("x")]),
    "conserved": system({"x": (0, 3000), "y": (0, 3000, 3000)}, [up("x", 3000, y=("-", "y", 1))]),
    "short of its range": system({"x": (0, 10**15)}, [up("x", 9000, 3)]),
    "with long keys": system({"x": (0, 10**15), "y": (0, 10**15)}, [up("x", 3000, y=("+", "y", 7))]),
    "a clock": system(
        {"x": (0, 9), "y": (0, 300)},
        [up("x", 9), transition("carry", ("and", ("=", "x", 9), ("<", "y", 300)), x=0, y=("+", "y", 1))],
    ),
    "with a fault that is never reached": system(
        {"x": (0, 4000)}, [transition("up", ("!=", "x", 3000), x=("+", "x", 1))]
    ),
}


@pytest.mark.parametrize("name", DEEP)
def test_a_deep_search_takes_few_steps_and_keeps_no_wrong_guess(name, monkeypatch):
    steps = []
    step = Successors.of
    monkeypatch.setattr(Successors, "of", lambda self, keys: steps.append(keys) or step(self, keys))
    assert len(check(DEEP[name]).states) >= 3000
    assert len(steps) < 300


def test_ranges_may_multiply_past_a_machine_word():
    ranges = dict.fromkeys("abcd", (-(10**15), 10**15, 10**15 - 3))
    moves = [up(name, 10**15) for name in "abc"] + [transition("flip", 1, d=("negate", "d"))]
    assert len(check(system(ranges, moves)).states) == 128


def test_a_synchronisation_of_many_parties_is_not_multiplied_out():
    names = [f"x{k}" for k in range(70)]
    parties = tuple(tuple(transition("t", ("=", x, k), **{x: (k + 1) % 3}) for k in range(3)) for x in names)
    space = check(system(dict.fromkeys(names, (0, 2)), [], [Synchronisation("tick", parties)]))
    assert space.names == ("tick",) * 3


def test_too_many_combinations_are_refused_before_they_are_made():
    parties = tuple((transition("a", 1), transition("b", 1)) for _ in range(2000))
    assert fault(system({"x": (0, 1)}, [], [Synchronisation("s", parties)])).code == "too-many-transitions"


def test_a_rate_needs_no_value_where_a_partner_is_disabled():
    parties = ((transition("a", 1, ("/", 1, "x")),), (down("x"),))
    assert len(check(system({"x": (0, 2, 2)}, [], [Synchronisation("s", parties)])).sources) == 2


def test_rounding_decides_neither_a_rate_of_zero_nor_an_update():
    rate = ("-", Fraction("0.09"), ("^", ("*", Fraction("0.1"), "x"), 2))
    step = ("*", ("+", ("/", ("max", "x", 0), 49), Fraction(1, 49)), 49)
    assert len(check(system({"x": (0, 9)}, [transition("t", 1, rate, x=step)])).states) == 4


@pytest.mark.parametrize(
    ("move", "code", "words"),
    [
        (
            transition("t", 1, x=("+", "x", 1)),
            "leaves-range",
            "`x=5000`, `t` takes `x` to 5001, outside 0..5000",
        ),
        (transition("t", 1, x=("/", ("+", "x", 2), 2)), "update-not-whole", "`x=1`, `t` takes `x` to 1.5"),
        (transition("t", 1, x=Fraction(1, 2)), "update-not-whole", "`x=0`"),
        (transition("t", 1, x=10**30), "leaves-range", "`x=0`"),
        (transition("t", (">", ("/", 1, "x"), 0)), "division-by-zero", "`x=0`"),
        (transition("t", 1, ("*", "x", ("/", 1, "x"))), "division-by-zero", "`x=0`"),
    ],
)
def test_a_fault_shows_its_state(move, code, words):
    found = fault(system({"x": (0, 5000)}, [move]))
    assert found.code == code
    assert words in found.message


@pytest.mark.parametrize(
    ("limit", "most", "code"),
    [
        ("MOST_STATES", 1000, "too-many-states"),
        ("MOST_STATE_BYTES", 20_000, "too-many-states"),
        ("MOST_TRANSITIONS", 1000, "too-many-transitions"),
    ],
)
def test_an_endless_search_stops_at_each_limit(limit, most, code, monkeypatch):
    monkeypatch.setattr(limits, limit, most)
    assert fault(system({"x": (0, 10**15)}, [up("x", 10**15)])).code == code


def test_initial_states_are_found_without_listing_the_ranges(monkeypatch):
    ranges = dict.fromkeys("xyz", (0, 10**12))
    far = ("and", ("=", "x", 10**11), ("=", "y", "x"), ("<", "z", 3), ("=", ("mod", "z", 2), 1))
    space = explore(system(ranges, [], initial=("or", ("=", ("+", "x", "y", "z"), 1), far)))
    far_name = f"x={10**11}, y={10**11}, z=1"
    assert list(space.states) == ["x=0, y=0, z=1", "x=0, y=1, z=0", "x=1, y=0, z=0", far_name]
    assert fault(system(ranges, [], initial=("<", "x", 0))).code == "no-initial-state"
    monkeypatch.setattr(limits, "MOST_STATES", 1000)
    assert fault(system(ranges, [], initial=1)).code == "too-many-states"


def test_states_are_named_and_found_by_their_variables():
    variables = (
        StateVariable("n[1, 2]", -1, 1, 0, SPAN),
        StateVariable("crew", 0, 1, 0, SPAN, ("idle", "busy")),
    )
    states = explore(System(variables, (), SPAN, initial=formula(("!=", "n[1, 2]", "crew")))).states
    assert states[:2] == ["n[1, 2]=-1, crew=idle", "n[1, 2]=-1, crew=busy"]
    assert [states.index(name) for name in states] == [0, 1, 2, 3]
    assert states.find(" crew = busy,n[1,2]=0") == 2
    for text in ["n[1, 2]=0, crew=idle", "crew=busy", "n[1, 2]=999, crew=busy", "n[1, 2]=0, crew=1", ""]:
        assert text not in states


def test_a_start_is_projected_without_the_plain_rates(monkeypatch):
    sizes = []
    find_links = Links.__init__
    monkeypatch.setattr(
        Links, "__init__", lambda self, joint: sizes.append(joint.size) or find_links(self, joint)
    )
    text = "states a, b, c\nrate a -> b = 1\nrate b -> c = 2\ninitial a in [0.2, 1]\ninitial c in [0.3, 0.9]"
    chain = analyse(text).chain
    assert sizes == [2]
    assert chain.initial.target.tolist() == [0, 2]
    assert (*chain.initial.lower, *chain.initial.upper) == pytest.approx((0.2, 0.3, 0.7, 0.8))
