"""Kaplan and Meier's curve, and the same product over the deaths that the model expects of those at risk."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.report.model_check import Survival
from icthmc_dsl.runner.model_check.follow_up import FollowUp, listed
from icthmc_dsl.runner.model_check.forecast import Forecast

Z = NormalDist().inv_cdf(0.975)
_FEWEST_AT_RISK = 10  # with fewer, one death moves the curve by more than a tenth
_MOST_CAUSES = 6  # each has a panel


def survivals(states: Sequence[str], follow_up: FollowUp, forecast: Forecast) -> list[Survival]:
    """For all final states together, and then for each of several."""
    final = np.flatnonzero(follow_up.final)
    if not len(final):
        return []
    timeline, entries, exits = forecast.timeline, follow_up.entries, follow_up.exits
    clock = timeline.times - follow_up.origins[follow_up.subjects][timeline.subject]
    is_followed = clock > entries[timeline.subject]
    times = np.unique(np.concatenate([entries, exits, clock[is_followed]]))
    at_risk = np.sort(entries).searchsorted(times) - np.sort(exits).searchsorted(times)
    # Under delayed entry a death among the first few would decide the whole curve, so it begins after them.
    enough = np.flatnonzero(at_risk >= min(_FEWEST_AT_RISK, max(at_risk.max() // 4, 1)))
    shown = slice(enough[0], enough[-1] + 1)
    outcomes = follow_up.outcomes[follow_up.subjects]
    deaths = np.array(
        [np.bincount(times.searchsorted(exits[outcomes == s]), None, len(times)) for s in final]
    )

    # A gap's hazard is spread evenly over the times in it.
    points = np.flatnonzero(is_followed)
    last = times.searchsorted(clock[points])
    before = np.maximum(
        times.searchsorted(clock[points - 1]), times.searchsorted(entries)[timeline.subject[points]]
    )
    lengths = np.where(last > before, times[last] - times[before], np.inf)
    spans = np.diff(times, prepend=times[0])
    rates, found = np.zeros((2, len(final), len(times)))
    for cause in range(len(final)):
        rate = forecast.hazard[points, cause] / lengths
        changes = np.bincount(before + 1, rate, len(times) + 1) - np.bincount(last + 1, rate, len(times) + 1)
        rates[cause] = np.maximum(changes.cumsum()[:-1], 0)
        found[cause] = np.bincount(last, forecast.found[points, cause], len(times))

    count = np.maximum(at_risk[shown], 1).astype(np.float64)
    hazards = (rates * spans)[:, shown] / count
    total = hazards.sum(axis=0)
    chances = hazards * -np.expm1(-total) / np.where(total > 0, total, 1)
    expected = chances + np.exp(-total) * found[:, shown] / count
    observed = deaths[:, shown] / count
    curves = [
        (f"not yet {listed(states, follow_up.final)}", *_kaplan_meier(observed, count), _survival(expected))
    ]
    for cause, state in enumerate(final.tolist() if 1 < len(final) <= _MOST_CAUSES else ()):
        curves.append((states[state], *_aalen_johansen(observed, count, cause), _incidence(expected, cause)))
    times = times[enough[0] - 1 : shown.stop]  # from the time before, when the curves start
    numbers = np.append(at_risk[enough[0]], at_risk[shown]).astype(np.float64)
    result = []
    for place, (title, *columns) in enumerate(curves):
        estimate, lower, upper, modelled = (np.append(float(place == 0), each) for each in columns)
        result.append(Survival(title, place > 0, times, estimate, lower, upper, modelled, numbers))
    return result


def _survival(chances: Floats) -> Floats:
    """`chances` is causes x times: of ending so at that time, for one who is at risk."""
    return np.cumprod(np.maximum(1 - chances.sum(axis=0), 0))


def _incidence(chances: Floats, cause: int) -> Floats:
    return np.cumsum(np.append(1, _survival(chances)[:-1]) * chances[cause])


def _greenwood_terms(chances: Floats, at_risk: Floats) -> Floats:
    ending = chances.sum(axis=0)
    return ending / np.where(ending < 1, at_risk * (1 - ending), np.inf)


def _kaplan_meier(chances: Floats, at_risk: Floats) -> tuple[Floats, Floats, Floats]:
    survival = _survival(chances)
    return _with_limits(survival, survival**2 * _greenwood_terms(chances, at_risk).cumsum())


def _aalen_johansen(chances: Floats, at_risk: Floats, cause: int) -> tuple[Floats, Floats, Floats]:
    """The variance is by the delta method."""
    incidence, before = _incidence(chances, cause), np.append(1, _survival(chances)[:-1])
    terms, own = _greenwood_terms(chances, at_risk), before * chances[cause] / at_risk
    variance = (
        incidence**2 * terms.cumsum()
        - 2 * incidence * (incidence * terms + own).cumsum()
        + (incidence**2 * terms + 2 * incidence * own + before * own * (1 - chances[cause])).cumsum()
    )
    return _with_limits(incidence, np.maximum(variance, 0))


def _with_limits(curve: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """On the scale log(-log), which keeps them between 0 and 1."""
    is_inside = (curve > 0) & (curve < 1)
    inside = np.where(is_inside, curve, 0.5)
    with np.errstate(over="ignore"):
        power = np.exp(Z * np.sqrt(variance) * is_inside / (inside * -np.log(inside)))
    return curve, curve**power, curve ** (1 / power)
