"""What `with` changes beside the rates: where a case starts, and the actions that it meets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.model.arrays import Ints
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.rows import Rows
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.timeline import NO_ACTION, Changes, Timeline


def starting_anew(chain: Chain, cases: Cases) -> Ints:
    """The cases that use no reading, and whose new values the initial set follows."""
    if not cases.replaced or cases.replaced.values.keys().isdisjoint(chain.initial_covariates):
        return np.zeros(0, dtype=np.int64)
    return np.flatnonzero((cases.until == -np.inf) & (cases.origin < 0))


def with_own_subjects(
    timeline: Timeline, queries: Sequence[Cases], anew: Sequence[Ints]
) -> tuple[Timeline, list[Cases]]:
    """An initial set belongs to a subject, so each of these cases gets one, after the cohort's.

    It has no points: a case that uses no reading has all that it meets among its hidden changes.
    """
    posed = list(queries)
    for place, (cases, rows) in enumerate(zip(queries, anew, strict=True)):
        if not len(rows):
            continue
        subject = cases.subject.copy()
        subject[rows] = len(timeline.starts) + np.arange(len(rows))
        posed[place] = replace(cases, subject=subject)
        timeline = replace(
            timeline,
            offsets=np.append(timeline.offsets, np.full(len(rows), timeline.offsets[-1])),
            starts=np.append(timeline.starts, timeline.starts[cases.subject[rows]]),
            first_regime=np.append(timeline.first_regime, timeline.first_regime[cases.subject[rows]]),
        )
    return timeline, posed


def with_changed_actions(chain: Chain, queries: Sequence[Cases]) -> tuple[tuple[Rows, ...], list[Cases]]:
    """The chain's actions and those that new values make, and the cases that then take the latter."""
    actions = tuple(chain.actions.values())
    posed = list(queries)
    for place, cases in enumerate(queries):
        replaced, hidden = cases.replaced, cases.hidden
        if replaced is None or replaced.action_of is None or hidden is None:
            continue
        stated = hidden.action[hidden.places]
        taken = replaced.action_of[hidden.case, stated]
        taken = np.where(taken == stated, stated, taken + len(actions) - len(chain.actions))
        taken[stated == NO_ACTION] = NO_ACTION
        changes = Changes.of(hidden.counts, hidden.times[hidden.places], hidden.regime[hidden.places], taken)
        posed[place] = replace(cases, hidden=changes)
        actions += replaced.actions
    return actions, posed
