"""Every kind of check in one run. The seed chooses the kind."""

from functools import partial
from random import Random

from stress import comparisons, decisions
from stress.checks import check_query
from stress.constant import checks as constant
from stress.dressed import DressedModel
from stress.leaps import leaps_for
from stress.queries import average, random_query


def _ordinary(seed, kinds=None):
    """For checks that need the best process, which the solver may miss in an extreme model."""
    return DressedModel(4 * seed + 3, kinds)


def _any_query(seed):
    model = DressedModel(seed)
    return check_query(model, random_query(model))


def with_leaps(check, seed):
    with leaps_for(seed) as taken:
        outcome = check(seed)
    outcome.features |= {"leaps taken"} if any(taken) else set()
    return outcome


def _small(seed, **options):
    """An ordinary or an extreme model."""
    return DressedModel(2 * seed + 1, **options)


def _average(seed):
    model = _small(seed)
    return check_query(model, random_query(model, average))


# Each has its share of the seeds in percent, which is smaller where a model costs more.
KINDS = {
    "queries": (47, _any_query),
    "leaps": (4, partial(with_leaps, _any_query)),
    "constant rates": (5, constant.check),
    "averages": (5, _average),
    "verdicts": (8, lambda seed: decisions.check_verdict(DressedModel(seed))),
    "likeliest states": (6, lambda seed: decisions.check_likeliest(_ordinary(seed))),
    "likeliest paths": (5, lambda seed: decisions.check_paths(_ordinary(seed))),
    "quantiles": (5, lambda seed: decisions.check_quantile(_ordinary(seed))),
    "tipping points": (4, lambda seed: decisions.check_tipping(_ordinary(seed, ["fixed"]))),
    "formulas": (7, lambda seed: comparisons.check_formula(_small(seed, covariate_share=0.6))),
    "summaries": (4, lambda seed: comparisons.check_summary(_small(seed))),
}


def kind_of(seed):
    return Random(f"kind {seed}").choices([*KINDS], [share for share, _ in KINDS.values()])[0]


def check(seed):
    return KINDS[kind_of(seed)][1](seed)
