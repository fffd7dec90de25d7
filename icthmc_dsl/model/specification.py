"""Everything that a model states, with its names resolved and its numbers checked."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from icthmc_dsl.diagnostics import Span
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.covariates import Covariate
from icthmc_dsl.model.dates.calendar import Dating
from icthmc_dsl.model.fitting import Unfitted
from icthmc_dsl.model.fitting.fitted import Fitted
from icthmc_dsl.model.outputs import Output
from icthmc_dsl.model.outputs.readings import Reading, Recoding
from icthmc_dsl.model.queries.compound import AnyQuery
from icthmc_dsl.model.queries.decisions import Decision
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax.dates import Moment


@dataclass(frozen=True)
class Observation:
    """One reading of an `observe` line. Those of the state are `Among` the names of states."""

    time: float
    name: str  # an output, or "state"
    reading: Reading
    span: Span
    date: Moment | None = None  # under `start first`; `time` then counts from 1970
    is_entry: bool | None = None  # what `entry = 1` or `entry = 0` says; such a reading allows every state


@dataclass(frozen=True)
class DataFile:
    path: Path  # resolved against the model file
    span: Span
    sheet: str | None = None


@dataclass(frozen=True)
class Header:
    """What a table calls one of our columns."""

    name: str
    span: Span


@dataclass(frozen=True, eq=False)
class Specification:
    chain: Chain
    start: float | None  # None stands for each subject's first row
    outputs: tuple[Output, ...]
    output_spans: Mapping[str, Span]  # where each output is declared
    observations: tuple[Observation, ...]  # as written, so in any order of time
    data: DataFile | None
    columns: Mapping[str, Header]  # by our name: "time", "subject", "state", "entry", "action" or its own
    recodings: Mapping[str, Recoding]  # by "state", "action", or the name of an output or a covariate
    queries: tuple[AnyQuery, ...]
    covariates: Mapping[str, Covariate]  # formulas hold them as `Variable(name)`
    dating: Dating  # with a date as the start, `start` is 0
    ignored: Mapping[str, Span]  # the headers on `ignore` lines
    has_start_line: bool
    lookups: tuple[DataFile, ...] = ()  # already read: the formulas hold their tables
    has_constant_rates: bool = False
    decisions: tuple[Decision, ...] = ()  # the `do` lines
    # The codes in `# icm: allow` comments. A row has no line in the model, so they waive its checks anywhere.
    allowed: frozenset[str] = frozenset()
    unfitted: Unfitted | None = None  # if it has a `fit(x)`; all else then stands for the starting values
    fitted: Fitted | None = None  # the fit whose limits these ranges are

    @property
    def is_entry_declared(self) -> bool:
        """Whether the model has its own `entry`, so that no column can mark the exact entries."""
        return "entry" in self.covariates or "entry" in self.output_spans

    @property
    def has_entry_column(self) -> bool:
        return "entry" in self.columns and not self.is_entry_declared

    def with_outputs(self, members: Mapping[Output, Output]) -> "Specification":
        """With some outputs replaced, both where they are read and where a query forecasts them."""
        outputs = tuple(members.get(output, output) for output in self.outputs)
        return replace(self, outputs=outputs, queries=tuple(q.with_outputs(members) for q in self.queries))
