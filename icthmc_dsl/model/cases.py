"""A query with its loops unrolled over a cohort: one case for each row of the results."""

from dataclasses import dataclass

from numpy.typing import NDArray

from icthmc_dsl.model.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Expectation:
    """`E(f at t)`, or `P(S at t)` with the indicator of S for a payoff."""

    payoff: Floats
    is_probability: bool


@dataclass(frozen=True)
class Evidence:
    """`log_evidence`."""


Question = Expectation | Evidence


@dataclass(frozen=True, eq=False)
class Cases:
    """Every array has one entry for each case, ordered by subject and then by loop value."""

    name: str
    subject: Ints
    labels: dict[str, NDArray]  # each loop variable's values: numbers, or the names of states
    questions: tuple[Question, ...]  # the distinct ones
    question: Ints
    times: Floats  # cases x the question's time arguments; none is before the subject's start
    until: Floats  # rows up to this time are used: inf for all, -inf for none
    origin: Ints  # the state of `| from s`, else -1
