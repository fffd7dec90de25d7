"""`P(y > 2 at t)`: the probability of a new reading, as a payoff for each state."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from icthmc_dsl.analysis.readings.observations import readings
from icthmc_dsl.analysis.scope import Kind, Scope
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data, limits, outputs
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.loops import FIRST, LAST, SUBJECT, Frame
from icthmc_dsl.model.outputs import BadRow, Output
from icthmc_dsl.model.outputs.readings import Among, Column, Reading
from icthmc_dsl.model.outputs.sheet import Draws, Sheet
from icthmc_dsl.model.queries.query import Forecast
from icthmc_dsl.model.queries.questions import Expectation, Question
from icthmc_dsl.model.queries.replacements import key_of
from icthmc_dsl.model.timeline.ageing import refuse_frozen_ages
from icthmc_dsl.model.timeline.cohort import Cohort
from icthmc_dsl.model.timeline.hiding import known_values, refuse_hidden_changes
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax.queries import ReadAt

_Draw = tuple[Output | None, dict[str, ex.Reading]]  # what is read of one draw; no output for the state


@dataclass(frozen=True, eq=False)
class NewReading(Forecast):
    """Its values may depend on the query's variables, and its distribution on the covariates."""

    draws: tuple[_Draw, ...]
    scope: Scope
    variables: tuple[str, ...]
    covariates: tuple[str, ...]
    span: Span

    def questions(
        self, frame: Frame, query: str, times: Floats, until: Floats
    ) -> tuple[tuple[Question, ...], Ints]:
        covariates = self._covariates(frame, query, times, until)
        size = len(self.scope.namespace.states)
        keys = [np.zeros(frame.size), *(frame.values[name] for name in self.variables), *covariates.values()]
        _, examples, kinds = np.unique(np.column_stack(keys), axis=0, return_index=True, return_inverse=True)
        if len(examples) * size > limits.MOST_PAYOFF_ENTRIES:
            raise ModelError(limits.too_many_questions(self.span, len(examples), size))
        frame = frame.take(examples)
        covariates = {name: c[examples] for name, c in covariates.items()}
        logs = np.zeros((2, frame.size, size))
        imprecise = []
        for output, nodes in self.draws if frame.size else ():
            seen = {name: readings(node, frame, self.scope) for name, node in nodes.items()}
            logs += self._of_output(output, seen, covariates) if output else self._of_state(seen["state"])
            if output and output.is_imprecise:
                imprecise.append(Draws(output, _columns(output, seen), covariates, np.arange(frame.size)))
        sheet = Sheet(tuple(imprecise), logs[1]) if imprecise else None
        questions = (
            Expectation.of_reading(logs[0, k], logs[1, k], (sheet, k) if sheet else None)
            for k in range(frame.size)
        )
        return tuple(questions), kinds.ravel()

    def with_outputs(self, members: Mapping[Output, Output]) -> "NewReading":
        draws = tuple((output and members.get(output, output), read) for output, read in self.draws)
        return replace(self, draws=draws)

    def _covariates(self, frame: Frame, query: str, times: Floats, until: Floats) -> dict[str, Floats]:
        if not self.covariates:
            return {}
        cohort = frame.cohort
        name = self.covariates[0]
        if cohort is None or name not in cohort.covariates:
            raise ModelError(data.covariate_without_table(self.span, name))
        subjects = frame.values[SUBJECT]
        rows = cohort.rows_in_force(subjects, times)
        visible = cohort.rows_in_force(subjects, np.minimum(times, until))
        values = known_values(cohort, self.covariates, rows, visible, times)
        refuse_frozen_ages(cohort, self.covariates, subjects, times, query)
        for name in self.covariates:
            replaced = frame.values.get(key_of(name), np.full(frame.size, np.nan))
            is_own = np.isnan(replaced)
            refuse_hidden_changes(cohort, [name], rows[is_own], visible[is_own], query)
            values[name] = np.where(is_own, values[name], replaced)
        return values

    def _of_state(self, seen: Sequence[Reading]) -> Floats:
        states = list(self.scope.namespace.states)
        allows = [np.isin(states, list(each.values)) for each in seen if isinstance(each, Among)]
        return np.where(allows, 0.0, -np.inf)

    def _of_output(self, output: Output, seen: Mapping[str, list[Reading]], values: dict) -> Floats:
        name = ", ".join(output.components)
        columns = _columns(output, seen)
        try:
            if output.reads_density(columns, values):
                raise ModelError(outputs.point_of_density(self.span, next(iter(seen))))
            logs = np.stack([output.log_likelihood(columns, values, least) for least in (True, False)])
        except BadRow as bad:
            place = data.Place(self.span)
            raise ModelError(
                data.bad_parameter_in_row(place, name, bad.cause, bad.span or self.span)
            ) from None
        if np.isnan(logs).any():
            describe = data.censored_vector if len(columns) > 1 else data.scattered_set
            raise ModelError(describe(data.Place(self.span), name))
        return logs


def new_reading(node: ReadAt, scope: Scope) -> NewReading:
    own = replace(scope, mentioned=set())
    names = {*scope.variables, SUBJECT, FIRST, LAST}
    nobody = Cohort.without_rows(np.zeros(0))
    for each in node.readings:  # over no cases, to learn what it mentions
        readings(each, Frame(0, {name: np.zeros(0, dtype=np.int64) for name in names}, nobody), own)
    variables = tuple(sorted(own.mentioned & names))
    for each in () if variables else node.readings:  # for its mistakes
        readings(each, Frame(), own)
    draws = tuple(_draws(node.readings, scope))
    covariates = sorted({name for output, _ in draws if output for name in output.covariates})
    scope.mentioned.update(own.mentioned, [SUBJECT] if covariates else [])
    return NewReading(draws, own, variables, tuple(covariates), node.span)


def _draws(nodes: Sequence[ex.Reading], scope: Scope) -> Iterator[_Draw]:
    """As in `observe`, a vector's components share a draw, and a name that comes again is a further one."""
    repeats: Counter[str] = Counter()
    draws: dict[tuple[Output | None, int], dict[str, ex.Reading]] = {}
    for node in nodes:
        name = node.name.text
        repeats[name] += 1
        output = None if name == "state" else scope.lookup(node.name, Kind.OUTPUT)
        draws.setdefault((output, repeats[name]), {})[name] = node
    return ((output, read) for (output, _), read in draws.items())


def _column(seen: Sequence[Reading], rows: int) -> Column:
    numbers: dict[Reading, int] = {}
    codes = [numbers.setdefault(each, len(numbers)) for each in seen] or [-1] * rows
    return Column(np.full(rows, np.nan), np.array(codes), tuple(numbers))


def _columns(output: Output, seen: Mapping[str, list[Reading]]) -> list[Column]:
    rows = len(next(iter(seen.values())))
    return [_column(seen.get(each, []), rows) for each in output.components]
