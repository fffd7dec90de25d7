"""A precise model's forecasts for a table's own subjects and visits, beside what was recorded."""

from icthmc_dsl.data import Observations
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.report.model_check import ModelCheck
from icthmc_dsl.runner.model_check.follow_up import FollowUp
from icthmc_dsl.runner.model_check.forecast import Forecast
from icthmc_dsl.runner.model_check.prevalence import prevalences
from icthmc_dsl.runner.model_check.survival import survivals


def check(specification: Specification, observations: Observations) -> ModelCheck:
    """The observations must have kept their table. They may have been gathered under other numbers."""
    chain, cohort = specification.chain, observations.reread(specification)
    readings = observations.readings(specification)
    follow_up = FollowUp.of(specification, cohort, readings)
    unit = f" ({specification.dating.unit}s)" if specification.dating.unit else ""
    time_label = ("time since the first row" if specification.start is None else "time") + unit
    if not len(follow_up.subjects):
        return ModelCheck([], [], time_label, [])
    forecast = Forecast.of(chain, follow_up)
    return ModelCheck(
        prevalences(specification, follow_up, forecast, readings),
        survivals(chain.states, follow_up, forecast),
        time_label,
        follow_up.notes(chain.states),
    )
