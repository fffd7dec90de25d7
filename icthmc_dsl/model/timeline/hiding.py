"""What a query's condition leaves known of the covariates in the rows that it hides.

`rows` and `visible` are places in `Cohort.covariates`: those asked about, and the last that are not hidden.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import covariates as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.arrays import Bools, Floats, Ints, ranges
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.covariates import Timing
from icthmc_dsl.model.queries.cases import Cases
from icthmc_dsl.model.timeline.cohort import Cohort


class HiddenChanges(NamedTuple):
    counts: Ints  # for each case; the others hold one case's changes after another's
    times: Floats
    covariates: dict[str, Floats]


def hidden_changes(chain: Chain, cohort: Cohort, cases: Cases, follows_time: bool = False) -> HiddenChanges:
    """The planned changes of the rates between each case's condition and its last time.

    If the chain `follows_time`, other covariates may make other rates at any time, and so always matter.
    """
    replaced = cases.replaced.values if cases.replaced else {}
    names = [name for name in chain.rate_covariates if name not in replaced]
    followed = [name for name in names if cohort.declared[name].timing in (Timing.PLANNED, Timing.UNSTATED)]
    changing = cohort.changing_rows(names if replaced else followed)
    firsts = changing.searchsorted(cohort.search_rows(cases.subject, cases.until))
    ends = changing.searchsorted(cohort.search_rows(cases.subject, cases.horizon, "left"))
    counts = np.maximum(ends - firsts, 0)
    if counts.sum() > messages.MOST_CHANGES:
        raise ModelError(messages.too_many_changes(cases.span, int(counts.sum())))
    rows = changing[ranges(firsts, counts)]
    known_until = cases.replaced.known_until if cases.replaced else cases.until
    visible = cohort.rows_in_force(cases.subject, known_until).repeat(counts)
    if replaced:  # these cases leave the shared rows at their last reading, but still see the later ones
        visible = np.where(cohort.times[rows] <= known_until.repeat(counts), rows, visible)
    values = known_values(cohort, names, rows, visible, cohort.times[rows])
    values |= {name: replaced[name].repeat(counts) for name in chain.rate_covariates if name in replaced}
    if len(rows) and any(cohort.declared[name].timing is Timing.UNSTATED for name in names):
        if_planned = values | {name: cohort.covariates[name][rows] for name in followed}
        matters = slice(None) if follows_time else _rates_differ(chain, values, if_planned)
        refuse_hidden_changes(cohort, names, rows[matters], visible[matters], cases.name)
    return HiddenChanges(counts, cohort.times[rows], values)


def with_first_values(hidden: HiddenChanges, cohort: Cohort, cases: Cases, chosen: Ints) -> HiddenChanges:
    """With one more for each chosen case: to the values that it has at its condition."""
    at = (hidden.counts.cumsum() - hidden.counts)[chosen]
    visible = cohort.rows_in_force(cases.subject, cases.until)
    replaced = cases.replaced.values if cases.replaced else {}
    values = {
        name: np.insert(later, at, replaced.get(name, cohort.covariates[name][visible])[chosen])
        for name, later in hidden.covariates.items()
    }
    times = np.insert(hidden.times, at, np.maximum(cases.until, cohort.starts[cases.subject])[chosen])
    return HiddenChanges(hidden.counts + np.bincount(chosen, minlength=len(hidden.counts)), times, values)


def _rates_differ(chain: Chain, some: dict[str, Floats], others: dict[str, Floats]) -> Bools:
    chain = replace(chain, minimiser="cheapest")  # which keeps intervals out of blocks
    rates, regime, _ = chain.regimes({name: np.append(some[name], others[name]) for name in some})
    first, second = np.split(regime, 2)
    if any(rates.blocks):  # equal ranges need not mean equal polytopes
        return first != second
    _, kind = np.unique(np.hstack([rates.lower, rates.upper]), axis=0, return_inverse=True)
    return kind.ravel()[first] != kind.ravel()[second]


def known_values(
    cohort: Cohort, names: Sequence[str], rows: Ints, visible: Ints, times: Floats
) -> dict[str, Floats]:
    return {
        name: cohort.values_at(
            name, rows if cohort.declared[name].timing is Timing.PLANNED else visible, times
        )
        for name in names
    }


def refuse_hidden_changes(
    cohort: Cohort, names: Sequence[str], rows: Ints, visible: Ints, query: str
) -> None:
    """A hidden change counts if it was planned, and not if it was measured. The model must say which."""
    for covariate in (cohort.declared[name] for name in names):
        if covariate.timing is not Timing.UNSTATED:
            continue
        values = cohort.covariates[covariate.name]
        if len(changes := np.flatnonzero(values[rows] != values[visible])):
            row = rows[changes[0]]
            before = values[visible[changes[0]]]
            place = Place(covariate.span, cohort.subjects[cohort.subjects_of(row)])
            texts = covariate.text(before), covariate.text(values[row])
            raise ModelError(
                messages.hidden_change(place, covariate.name, query, number(cohort.times[row]), texts)
            )
