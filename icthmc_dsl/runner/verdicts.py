"""The answers that are made from bounds: a comparison with a threshold, or the likeliest states."""

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.queries.answers import Answers, Status
from icthmc_dsl.model.queries.cases import Cases, Threshold
from icthmc_dsl.model.queries.questions import LIKELIEST, QUANTILE
from icthmc_dsl.runner.likeliest import Round, likeliest

_TESTS = {"<": np.less, "<=": np.less_equal, ">=": np.greater_equal, ">": np.greater}
_VERDICTS = np.array(["no", "undecided", "yes", None], dtype=object)


def completed(cases: Cases, found: Answers, tol: float, solve: Round) -> Answers:
    """`found` answers the first round, and `solve` any further one."""
    if cases.kind is LIKELIEST:
        return likeliest(cases, found, tol, solve)
    # A quantile's `error` is its larger end's, which may dwarf the other, so its bounds alone decide.
    return with_verdicts(found, cases.threshold, 0.0 if cases.kind is QUANTILE else np.inf)


def with_verdicts(answers: Answers, threshold: Threshold | None, doubt: Floats | float = np.inf) -> Answers:
    """`yes` if the comparison holds at both bounds, and `no` if at neither.

    Only so much of the error as `doubt` can hide a verdict. Under constant rates that is the engine's own
    error, since a wide gap leaves the bounds proved.
    """
    if threshold is None:
        return answers
    error = np.minimum(answers.error, doubt)
    bounds = np.array([answers.lower, answers.upper])
    verdict = _TESTS[threshold.operator](bounds, threshold.values).sum(axis=0)
    with np.errstate(invalid="ignore", over="ignore"):  # an infinite bound is exact, and near nothing
        is_near = (np.abs(bounds - threshold.values) <= error).any(axis=0)
    verdict[is_near & (error > 0) & np.isfinite(threshold.values)] = 1
    verdict[answers.status == Status.IMPOSSIBLE] = 3
    return answers.with_columns(answer=_VERDICTS[verdict])
