"""What a `covariate` line declares."""

import re
from enum import Enum

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.diagnostics.catalogue.wording import number
from icthmc_dsl.model.outputs.readings import Value
from icthmc_dsl.records import dataclass

# `age`, `AgeYears` or `patient_age`, but not `age_group` or `baseline_age`.
_AGE = re.compile(
    r"(?i)((current|attained|patient|subject)[_ ]?)?age([_ ]?(in[_ ]?)?(y|(yr|year|month|week|day)s?))?"
)


class Timing(Enum):
    """When a covariate's values become known, which decides whether a query's condition hides them."""

    UNSTATED = ""
    PLANNED = "planned"
    MEASURED = "measured"
    GROWS = "grows"  # by 1 in each unit of time, so a hidden row tells nothing new


@dataclass(frozen=True)
class Covariate:
    name: str
    span: Span
    timing: Timing = Timing.UNSTATED
    labels: tuple[Value, ...] = ()  # if there are any, the only values that it takes

    @property
    def grows(self) -> bool:
        return self.timing is Timing.GROWS

    @property
    def is_called_age(self) -> bool:
        return bool(_AGE.fullmatch(self.name))

    @property
    def is_number(self) -> bool:
        return not any(isinstance(label, str) for label in self.labels)

    @property
    def spellings(self) -> list[str]:
        return [label if isinstance(label, str) else number(label) for label in self.labels]

    def number_of(self, value: Value) -> float | None:
        """What formulas hold: the value itself, or its place among labels. None if it is not allowed."""
        if self.labels and value not in self.labels:
            return None
        if not self.is_number:
            return float(self.labels.index(value))
        return None if isinstance(value, str) else value

    def text(self, held: float) -> str:
        """The inverse of `number_of`, for a message."""
        return number(held) if self.is_number else self.spellings[int(held)]
