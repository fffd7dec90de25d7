"""Notes on the width of results, and on their point estimates."""

from icthmc_dsl.diagnostics import Diagnostic, Span

Ends = tuple[float, float]


def estimates_conflict(span: Span) -> Diagnostic:
    message = "there is no `estimate` column: the point estimates here and elsewhere do not fit the model"
    hint = "each must lie in its interval, all must meet the constraints, and initial ones must add up to 1"
    return Diagnostic("estimates-conflict", "note", message, hint, span)


def smoothing_dilates(
    span: Span, query: str, subject: str, time: str, before: Ends, after: Ends
) -> Diagnostic:
    where = f"for subject {subject} " * bool(subject) + f"at time {time}"
    change = " to ".join(f"[{low:.2g}, {high:.2g}]" for low, high in (before, after))
    message = (
        f"later readings widen `{query}`, {where} from about {change}, "
        "because the model lets what is uncertain change with time and with the earlier states"
    )
    hint = (
        "use fewer later readings with `| data until t + lag`, or add `assume constant rates` "
        "if each interval holds one fixed number; `icm explain` compares the two"
    )
    return Diagnostic("smoothing-dilates", "note", message, hint, span)


def unknown_for_each_state(span: Span) -> Diagnostic:
    message = "a transition's rate is a separate unknown constant in each state that it fires in"
    hint = "for one unknown in all those states, write `assume constant rates per transition`"
    return Diagnostic("unknown-for-each-state", "note", message, hint, span)
