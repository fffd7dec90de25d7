"""The states that no other beats: y beats x if the lower expectation of 1_y - 1_x is above the tolerance."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, number_rows
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.questions import LIKELIEST, MEAN, PATH, PROBABILITY, Expectation, Kind, Question
from icthmc_dsl.records import dataclass

Round = Callable[[Cases], Answers]  # answers further cases of the same problem

MOST_UNPRUNED = 4  # states; with more, their own bounds cost less than the pairs that those rule out
_MOST_ENTRIES = 4_000_000  # of the payoffs in one plan


def first_round(cases: Cases) -> Cases:
    """What the solver is asked before any answer is known: about each pair of states if they are few."""
    if cases.kind is PATH:  # its steps are problems of their own
        return replace(cases.take(np.arange(0)), kind=PROBABILITY)
    if cases.kind is not LIKELIEST:
        return cases
    size = len(cases.contestants)
    rows = np.arange(len(cases.subject))
    if 1 < size <= MOST_UNPRUNED:
        first, second = np.triu_indices(size, 1)
        return _differences(cases, size, _Pairs.every(rows, first, second))
    questions = tuple(Expectation(payoff, is_probability=True) for payoff in np.eye(size))
    return _asking(cases, PROBABILITY, rows.repeat(size), questions, np.tile(np.arange(size), len(rows)))


def likeliest(cases: Cases, found: Answers, tol: float, solve: Round, status: Ints | None = None) -> Answers:
    """`found` answers the first round. `status` is each case's where no comparison is left open."""
    states = cases.contestants
    count, size = len(cases.subject), len(states)
    each = len(found.status) // max(count, 1) or 1
    if status is None:
        status = found.status.reshape(count, each).min(axis=1)  # `loose` only if all are
    contest = _Contest(tol, np.ones((count, size), dtype=bool), np.zeros((count, size), dtype=bool))
    contest.standing[status == Status.IMPOSSIBLE] = False
    if 1 < size <= MOST_UNPRUNED:
        contest.judge(_Pairs.every(np.arange(count), *np.triu_indices(size, 1)), found)
    else:
        _prune_and_compare(contest, found, cases, solve)
    status[(contest.standing & contest.is_unsettled).any(axis=1)] = Status.LOOSE
    blank = np.full(count, np.nan)
    answers = Answers(blank, blank, blank, status, found.impossible_row[::each])
    return answers.with_columns(answer=joined(contest.standing, states), members=contest.standing)


@dataclass(frozen=True, eq=False)
class _Pairs:
    case: Ints
    first: Ints
    second: Ints

    @classmethod
    def every(cls, rows: Ints, first: Ints, second: Ints) -> "_Pairs":
        return cls(rows.repeat(len(first)), np.tile(first, len(rows)), np.tile(second, len(rows)))

    def __getitem__(self, chosen: Bools | Ints) -> "_Pairs":
        return _Pairs(self.case[chosen], self.first[chosen], self.second[chosen])


@dataclass(frozen=True, eq=False)
class _Contest:
    tol: float
    standing: Bools  # cases x states
    is_unsettled: Bools  # likewise: a loose comparison may hide that the state is beaten

    def judge(self, pairs: _Pairs, found: Answers) -> None:
        """The lower bound speaks for the first state of a pair, and the upper bound for the second."""
        for loser, margin in ((pairs.second, found.lower), (pairs.first, -found.upper)):
            is_beaten = margin > self.tol
            is_open = (found.status == Status.LOOSE) & (margin + found.error > self.tol)
            self.standing[pairs.case[is_beaten], loser[is_beaten]] = False
            self.is_unsettled[pairs.case[is_open], loser[is_open]] = True


def _prune_and_compare(contest: _Contest, found: Answers, cases: Cases, solve: Round) -> None:
    """Beating is transitive, so a beaten state need not meet any other. The strongest go first."""
    standing = contest.standing
    size = contest.standing.shape[1]
    lower, upper, error = (each.reshape(-1, size) for each in (found.lower, found.upper, found.error))
    standing &= ~(lower.max(axis=1, keepdims=True) - upper > contest.tol)
    order = np.argsort(np.where(standing, -lower, np.inf), axis=1, kind="stable")
    rank = np.argsort(order, axis=1)
    done = 0
    while done < size - 1:
        places = range(
            done, done := min(2 * done + 1, done + 1 + _MOST_ENTRIES // (standing.size + 1), size - 1)
        )
        parts = []
        for place in places:
            case, second = np.nonzero(standing & (rank > place) & standing[rank == place][:, None])
            parts.append((case, order[case, place], second))
        pairs = _Pairs(*map(np.concatenate, zip(*parts, strict=True)))
        pairs = pairs[_widest_margins(pairs, lower, upper, error) > contest.tol]
        _compare(contest, pairs[np.argsort(pairs.case, kind="stable")], cases, solve)


def _widest_margins(pairs: _Pairs, lower: Floats, upper: Floats, error: Floats) -> Floats:
    """A state cannot beat another by more than either of its bounds exceeds the other's."""
    first, second = (pairs.case, pairs.first), (pairs.case, pairs.second)
    gaps = np.array([lower[first] - lower[second], upper[first] - upper[second]])
    return np.maximum(gaps.min(axis=0), -gaps.max(axis=0)) + np.maximum(error[first], error[second])


def _compare(contest: _Contest, pairs: _Pairs, cases: Cases, solve: Round) -> None:
    size = contest.standing.shape[1]
    groups = np.unique(pairs.first * size + pairs.second, return_inverse=True)[1] * size // _MOST_ENTRIES
    for group in np.unique(groups):
        some = pairs[groups == group]
        contest.judge(some, solve(_differences(cases, size, some)))


def _differences(cases: Cases, size: int, pairs: _Pairs) -> Cases:
    codes, question = np.unique(pairs.first * size + pairs.second, return_inverse=True)
    states = np.arange(size)
    payoffs = 1.0 * (codes[:, None] // size == states) - (codes[:, None] % size == states)
    questions = tuple(Expectation(payoff, is_probability=False) for payoff in payoffs)
    return _asking(cases, MEAN, pairs.case, questions, question)


def _asking(cases: Cases, kind: Kind, rows: Ints, questions: tuple[Question, ...], question: Ints) -> Cases:
    return replace(cases.take(rows), kind=kind, questions=questions, question=question)


def joined(members: Bools, states: Sequence[str]) -> np.ndarray:
    examples, kind = number_rows(members)
    texts = ["|".join(states[x] for x in np.flatnonzero(members[row]).tolist()) or None for row in examples]
    return np.array(texts, dtype=object)[kind]
