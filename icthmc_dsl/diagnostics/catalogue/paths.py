"""`likeliest(path at t)`."""

from icthmc_dsl.diagnostics import Diagnostic, Span, error


def no_row(span: Span, time: str, subject: str) -> Diagnostic:
    whose = f"subject `{subject}` has" if subject else "there is"
    message = f"a path has a state only at the times of the rows, and {whose} no row at {time}"
    remedy = (
        "ask `likeliest(path at t) for t in observations`; a row with empty readings adds its time to the "
        "path, and `likeliest(state at t)` judges any one time on its own"
    )
    return error("path-without-row", span, message, remedy)


def too_many_steps(span: Span, rows: int, states: int, limit: int) -> Diagnostic:
    message = (
        f"these paths cover {rows:,} rows in all, which times the square of {states:,} states passes the "
        f"limit of {limit:,}"
    )
    remedy = "ask for fewer subjects or conditions at once, or ask `likeliest(state at t)`"
    return error("too-many-to-compare", span, message, remedy)


def paths_dilate(span: Span, query: str) -> Diagnostic:
    message = (
        f"most rows of `{query}` list several states: the model lets what is uncertain change with the "
        "earlier states, so over a long record some process favours almost any early path"
    )
    hint = (
        "add `assume constant rates` if each interval holds one fixed number, "
        "or use fewer later readings with `| data until t + lag`"
    )
    return Diagnostic("paths-dilate", "note", message, hint, span)
