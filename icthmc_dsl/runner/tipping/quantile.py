"""A verdict on a quantile is one on a probability, which spares a search within the search."""

from dataclasses import replace

import numpy as np

from icthmc_dsl.model.queries.cases import Threshold
from icthmc_dsl.model.queries.combination import Part
from icthmc_dsl.model.queries.compound import Unrolled
from icthmc_dsl.model.queries.questions import QUANTILE
from icthmc_dsl.runner.quantiles import as_events


def as_probability(formula: Unrolled, longest_horizon: float | None) -> Unrolled:
    """The p-quantile is at most x just if the wait is over by x with probability p or more.

    Any other formula stays as it is, and so does one whose x is no wait that can be asked about.
    """
    cases, threshold = formula.parts[0], formula.rows.threshold
    if not (isinstance(formula.node, Part) and cases.kind is QUANTILE and threshold):
        return formula
    waits = threshold.values
    if threshold.operator in ("<", ">="):  # an action at that very time comes too late
        waits = waits - 2 * np.spacing(np.abs(cases.times[:, 0]) + np.abs(waits))
    if not ((waits > 0) & (waits < (longest_horizon or np.inf))).all():
        return formula
    assert cases.probability is not None
    events = as_events(cases, waits)
    restated = Threshold(">=" if threshold.operator.startswith("<") else "<", cases.probability)
    rows = replace(formula.rows, kind=events.kind, threshold=restated)
    return Unrolled(rows, [events], formula.node, events.payoff_ranges)
