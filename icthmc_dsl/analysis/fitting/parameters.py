"""What stands for each `param` in a fit: a fitted number, or its point estimate."""

import math
from dataclasses import field

from icthmc_dsl.analysis.fitting.marks import Fitted
from icthmc_dsl.analysis.fitting.nodes import Resolved, is_fit
from icthmc_dsl.analysis.fitting.numbering import Numbering
from icthmc_dsl.analysis.fitting.realisation import estimate_in
from icthmc_dsl.analysis.fitting.rewriting import note_fixed, without_loop
from icthmc_dsl.analysis.formulas import constant
from icthmc_dsl.analysis.readings.densities import range_end
from icthmc_dsl.analysis.scope import Namespace, Scope
from icthmc_dsl.analysis.states import members_of, name_of
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import fit_language as messages
from icthmc_dsl.diagnostics.catalogue import names, numbers
from icthmc_dsl.model.chain.states import indexed_name
from icthmc_dsl.model.formulas.loops import Frame
from icthmc_dsl.records import dataclass
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st


@dataclass
class Parameter:
    """One name, which may be a family's."""

    members: dict[tuple[int, ...], ex.Node] = field(default_factory=dict)  # by their indices
    is_fitted: bool = False  # in some member
    lacks_estimate: st.Param | None = None
    has_range: bool = False


def fitted_number(
    call: ex.Call, limits: ex.Interval | None, name: str, numbering: Numbering, scope: Scope, is_param: bool
) -> Fitted:
    if call.loop or len(call.arguments) != 1:
        raise ModelError(messages.wrong_arguments(call.span))
    scope = Scope(scope.namespace)  # without the state's variables, covariates or time
    start = float(constant(call.arguments[0], scope))
    ends = [-math.inf, math.inf]
    if limits:
        ends = [range_end(end, Frame(), scope)[0] for end in (limits.low, limits.high)]
        if ends[0] > ends[1]:
            raise ModelError(numbers.reversed_interval(limits.span, *ends))
    return Fitted(call.span, numbering.add(name, call.span, start, ends, is_param))


def define(statement: st.Param, own: Parameter, numbering: Numbering, namespace: Namespace) -> None:
    name, scope = name_of(statement.name), Scope(namespace)
    if statement.loop and isinstance(statement.name, ex.Name):
        raise ModelError(names.wrong_form(name.span, f"a name with an index, such as `{name.text}[i]`"))
    for each in without_loop(statement, namespace):
        amount, estimate = each.amount, estimate_in(each.amount)
        is_fitted = is_fit(estimate) and not isinstance(amount, st.Margin)
        own.is_fitted |= is_fitted
        own.has_range |= not (is_fitted or isinstance(amount, st.Fixed))
        if estimate is None:
            own.lacks_estimate = statement
            continue
        for key in map(tuple, members_of(each.name, Frame(), scope)[1].tolist()):
            text = indexed_name(name.text, key) if key else name.text
            if key in own.members:
                raise ModelError(names.duplicate_name(statement.name.span, text, own.members[key].span))
            if own.members and len(key) != len(first := next(iter(own.members))):
                raise ModelError(names.wrong_index_count(statement.name.span, name.text, len(first)))
            if is_fitted:
                limits = getattr(amount, "interval", None)
                own.members[key] = fitted_number(estimate, limits, text, numbering, scope, is_param=True)
            else:
                note_fixed(estimate, namespace)
                own.members[key] = Resolved(estimate.span, constant(estimate, scope))
    if own.is_fitted and own.has_range:
        raise ModelError(messages.cannot_fit(statement.span, messages.Obstacle.MIXED_FAMILY))
