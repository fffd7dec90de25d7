"""What a table shows, beside what a model expects of the same subjects."""

from dataclasses import dataclass

from icthmc_dsl.model.arrays import Floats


@dataclass(frozen=True, eq=False)
class Prevalence:
    """The share of one recorded value, or the mean of a reading, in each window of time."""

    title: str
    is_share: bool
    times: Floats  # the mean of the window's visits
    observed: Floats
    expected: Floats
    margin: Floats  # under the model, `observed` is this near to `expected` about 95% of the time


@dataclass(frozen=True, eq=False)
class Survival:
    """Kaplan and Meier's estimate, or Aalen and Johansen's for one of several final states."""

    title: str
    is_incidence: bool
    times: Floats
    observed: Floats
    lower: Floats  # pointwise 95% limits of `observed`
    upper: Floats
    expected: Floats
    at_risk: Floats


@dataclass(frozen=True, eq=False)
class ModelCheck:
    prevalences: list[Prevalence]
    survivals: list[Survival]
    time_label: str
    notes: list[str]  # what a reader must know to judge the curves
