"""Readings as they arrive. A query is answered from as few of the last rows as prove its bounds."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from icthmc_dsl.data import Observations
from icthmc_dsl.data.checks.beginnings import check_beginnings
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import actions, comparisons, exact
from icthmc_dsl.diagnostics.catalogue import monitor as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.diagnostics.catalogue.initial import no_first_state
from icthmc_dsl.model.chain.regimes import Regimes
from icthmc_dsl.model.parameters.pinning import has_estimates
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.queries.compound import AnyQuery, Compound, refuse_late_replacements
from icthmc_dsl.model.queries.questions import PATH, Reach
from icthmc_dsl.model.queries.times import latest_used
from icthmc_dsl.model.specification import Header, Specification
from icthmc_dsl.model.timeline.exact import EntryOrStay
from icthmc_dsl.model.timeline.problem import Narrowing, Problem, pose
from icthmc_dsl.model.timeline.signs import initial_states
from icthmc_dsl.report import QueryResult, Results
from icthmc_dsl.runner.estimates import Estimates, estimates_outputs
from icthmc_dsl.runner.filters import filtered
from icthmc_dsl.runner.likeliest import first_round
from icthmc_dsl.runner.live.feed import Feed, Row
from icthmc_dsl.runner.live.history import History
from icthmc_dsl.runner.run import answer_queries, check_settings, run_queries
from icthmc_dsl.runner.solver import Engine
from icthmc_dsl.runner.verdicts import completed

_ENGINE = Engine()
LEAST_WINDOW = 64  # rows; planning a query costs about as much as sweeping them
MOST_ASKED = 64  # queries kept analysed; a caller that writes the time into each never repeats one
DECAY = 0.99  # of the window after each success, so that one hard query does not slow all later ones


class Monitor:
    """One subject, whose table grows a row at a time. Get one from `Model.monitor`; one thread may use it."""

    def __init__(
        self, stated: Specification, asking: Callable[[str], tuple[Specification, AnyQuery]], tol: float
    ) -> None:
        """`asking` reads a query, and gives the model that can take it."""
        check_settings(tol, 1)
        takes_marks = stated.chain.exact.any() and not stated.is_entry_declared
        columns = {"entry": Header("entry", Span("<reading>"))} if takes_marks else {}
        codes = {
            name: each
            for name, each in stated.recodings.items()
            if name != "action" or not stated.chain.actions
        }
        specification = replace(stated, data=None, columns=columns, recodings=codes, queries=(), ignored={})
        self._asking = asking
        self._asked: dict[str, tuple[Specification, AnyQuery]] = {}  # the same few come after each reading
        self._chain = specification.chain
        self._tol = tol
        self._specification = specification
        self._feed = Feed(specification)
        self._rows: list[Row] = []  # kept if they must be weighed afresh, under other members
        self._history = History(self._chain, specification.covariates)
        self._latest: Observations | None = None
        self._window = LEAST_WINDOW
        self._estimates: Estimates | None = None

    def observe(self, /, time: float | str | date | np.datetime64, **readings: Any) -> None:
        """Add a row: outputs, covariates, `state`, `entry` and `action` by name, as cells would hold them.

        Raises ModelError, and changes nothing, if the row is malformed, goes back in time, or cannot
        be produced by any process.
        """
        observations, feed = self._feed.read(time, readings)
        self._check_start(observations)
        try:
            is_possible = self._history.accept(
                self._feed.since, observations.cohort, observations.origins.marks
            )
        except EntryOrStay as doubt:
            states = [self._chain.states[state] for state in np.flatnonzero(doubt.states).tolist()]
            place = Place(self._feed.span)
            raise ModelError(exact.entry_or_stay(place, str(time), states, exact.MARK_IN_MONITOR)) from None
        if not is_possible:
            raise ModelError(messages.impossible_reading(self._feed.span, str(time)))
        self._feed, self._latest = feed, observations
        stated = self._specification
        if stated.has_constant_rates or stated.fitted or estimates_outputs(stated):
            self._rows.append(feed.latest[-1])

    def _check_start(self, observations: Observations) -> None:
        """Later readings come with a first row that has lost its own."""
        starts = observations.cohort.observed_starts
        if not self._feed.count and starts is not None and not starts.any():
            raise ModelError(no_first_state(Place(self._feed.span), self._chain.states))

    def do(self, /, time: float | str | date | np.datetime64, action: str, **covariates: Any) -> None:
        """Add a row that takes an action, after any readings at that time. Raises ModelError."""
        if not isinstance(action, str):
            raise TypeError(f"an action is given by its name, not by a {type(action).__name__}")
        if action not in self._chain.actions:
            raise ModelError(actions.undeclared(self._feed.span, action, list(self._chain.actions)))
        self.observe(time, action=action, **covariates)

    def query(self, text: str) -> QueryResult:
        """What `Model.query` gives for a table of the readings so far, to within the tolerance."""
        ready, query = self._analysed(text)
        if isinstance(query, Compound) and query.has_aggregate:
            raise ModelError(comparisons.mean_of_one(query.span))
        specification = replace(
            self._specification, chain=ready.chain, outputs=ready.outputs, fitted=ready.fitted
        )
        if self._latest is None or self._rows:
            table = (
                {name: [row[name] for row in self._rows] for name in self._rows[0]} if self._rows else None
            )
            return run_queries(specification, [query], table, self._tol, 1, True)[query.name]
        outline = replace(self._history.outline(), calendar=self._latest.calendar)
        check_beginnings(specification, [query], outline)
        observations = replace(self._latest, dated_variables={query.name: query.time_variables})
        if isinstance(query, Compound) or query.replacements or query.asked.kind is PATH:
            return self._compared(specification, query, observations)
        cases = query.cases(outline)
        answers = completed(cases, self._solve(first_round(cases)), self._tol, self._solve)
        if has_estimates(self._chain):
            answers = self._with_estimate(cases, answers)
        cases, answers = filtered(query.filter, cases, answers)
        return Results(observations, [cases], [answers], self._tol)[query.name]

    def _analysed(self, text: str) -> tuple[Specification, AnyQuery]:
        if not isinstance(text, str) or text not in self._asked:
            if len(self._asked) >= MOST_ASKED:
                self._asked.clear()
            self._asked[text] = self._asking(text)
        return self._asked[text]

    def _compared(self, specification: Specification, query: AnyQuery, latest: Observations) -> QueryResult:
        """A comparison or a path is answered from all the rows."""
        cohort = replace(self._history.whole(len(self._history.times)), calendar=latest.calendar)
        observations = replace(latest, chain=specification.chain, cohort=cohort)
        found = answer_queries(specification, [query], observations, self._tol, _ENGINE)
        refuse_late_replacements([query], found.parts)
        return Results(observations, found.cases, found.answers, self._tol)[query.name]

    def _with_estimate(self, cases: Cases, bounds: Answers) -> Answers:
        chain = self._chain
        if not (chain.rate_covariates or chain.starts_by_subject):
            self._estimates = self._estimates or Estimates(self._specification, Regimes.of(chain.rates), {})
            pins = self._estimates.pins
            # An excerpt starts from the states that the model allows, so the estimates must allow the same.
            if not pins or (
                pins.point.lower.all()
                and ((pins.initial > 0) == initial_states(chain.initial, len(chain.states))).all()
            ):
                return self._estimates.added(cases, bounds, lambda pinned: self._solve(cases, pinned))
        problem, cases = self._whole(cases)
        estimates = self._estimates or Estimates.of(self._specification, problem)
        return estimates.added(cases, bounds, lambda pinned: _ENGINE(pinned(problem), [cases], self._tol)[0])

    def _end(self, cases: Cases) -> int:
        """Later rows bear on the cases only through their covariates."""
        latest = np.maximum(cases.until, cases.horizon) if self._chain.rate_covariates else cases.until
        return int(self._history.times.searchsorted(latest.max(initial=-np.inf), side="right"))

    def _whole(self, cases: Cases) -> tuple[Problem, Cases]:
        problem, (cases,) = pose(self._chain, self._history.whole(self._end(cases)), [cases], self._tol)
        return problem, cases

    def _solve(self, cases: Cases, narrowed: Narrowing = lambda problem: problem) -> Answers:
        if found := self._from_window(cases, narrowed):
            return found
        problem, cases = self._whole(cases)
        return _ENGINE(narrowed(problem), [cases], self._tol)[0]

    def _from_window(self, cases: Cases, narrowed: Narrowing) -> Answers | None:
        if not _forgets(cases):
            return None
        last_reading = latest_used(cases.until.min(keepdims=True), cases.subject[:1], self._history.outline())
        row = int(self._history.times.searchsorted(min(cases.times.min(), last_reading[0])))
        while (head := row - self._window) > 0:
            problem, posed = pose(
                self._chain, self._history.excerpt(head, self._end(cases)), [cases], self._tol
            )
            (answers,) = _ENGINE(replace(narrowed(problem), initial=None), posed, self._tol)
            if (answers.status <= Status.PARTIAL.value).all():
                self._window = max(LEAST_WINDOW, int(DECAY * self._window))
                return self._with_statuses(answers, cases)
            self._window *= 2
        return None

    def _with_statuses(self, answers: Answers, cases: Cases) -> Answers:
        """An excerpt cannot tell whether every process produces the rows before it."""
        counts, which = np.unique(self._history.times.searchsorted(cases.until, "right"), return_inverse=True)
        is_certain = np.array([self._history.is_certain(count) for count in counts.tolist()])
        return replace(answers, status=np.where(is_certain[which], Status.OK.value, Status.PARTIAL.value))

    def __len__(self) -> int:
        """The number of readings and actions accepted."""
        return self._feed.count

    def __bool__(self) -> bool:
        return True  # even before the first reading

    def __repr__(self) -> str:
        return f"<Monitor: readings={len(self):,}>"


def _forgets(cases: Cases) -> bool:
    """Whether the distant past can cease to matter."""
    return len(cases.subject) > 0 and cases.kind.reach is not Reach.RECORD
