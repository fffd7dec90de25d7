"""Readings that a monitor rejects."""

from icthmc_dsl.diagnostics import Diagnostic, Span, error


def reading_goes_backwards(span: Span, time: str, latest: str) -> Diagnostic:
    hint = "give readings in order of time; to include a late one, run the model on a table of them all"
    return error("time-goes-backwards", span, f"the time goes backwards, to {time} from {latest}", hint)


def impossible_reading(span: Span, time: str) -> Diagnostic:
    message = f"no process of the model can produce the reading at time {time} together with the others"
    hint = "it was left out; correct it, or allow the transition or the reading in the model"
    return error("impossible-reading", span, message, hint)
