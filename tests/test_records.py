"""Our `dataclass` beside the standard one."""

import dataclasses
import math
import pickle
from functools import cached_property
from itertools import product

import pytest

from icthmc_dsl import records


def examples(decorator):
    @decorator
    class Base:
        place: int = dataclasses.field(compare=False, repr=False)

    @decorator
    class One(Base):
        value: float

    @decorator
    class Two(One):
        name: str = "x"

    return [Base(0), Base(1), One(0, 1), One(1, 1), One(0, math.nan), Two(0, 1), Two(1, 1), Two(0, 1, "y")]


@pytest.mark.parametrize(("frozen", "eq"), list(product([False, True], repeat=2)))
def test_instances_print_compare_and_hash_like_the_standard_ones(frozen, eq):
    def behaviour(module):
        made = examples(module.dataclass(frozen=frozen, eq=eq))
        distinct = len(set(made)) if made[0].__hash__ else None
        return list(map(repr, made)), [a == b for a, b in product(made, made) if a is not b], distinct

    assert behaviour(records) == behaviour(dataclasses)


@records.dataclass(frozen=True)
class Square:
    side: int = 1

    @cached_property
    def area(self):
        return self.side**2


def test_copies_are_equal_whatever_they_have_cached():
    for square in (Square(3), dataclasses.replace(Square(), side=3), pickle.loads(pickle.dumps(Square(3)))):
        assert (square.area, square) == (9, Square(3))
