"""Saved fits, and runs of a model that has `fit(x)`."""

import json
from collections.abc import Sequence
from typing import Any

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.wording import count, listing, number

_AGAIN = "write the file again, with `icm fit MODEL --output FILE`"
_MOST_QUOTED = 200  # characters: enough for a long formula


def _quoted(value: Any) -> str:
    if isinstance(value, float):
        return number(value)
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MOST_QUOTED else f"{text[:_MOST_QUOTED]}..."


def not_json(span: Span, reason: str) -> Diagnostic:
    return error("damaged-fit", span, f"a saved fit is JSON, and this is not: {reason}", _AGAIN)


def missing_field(span: Span, path: str) -> Diagnostic:
    return error("damaged-fit", span, f"the saved fit has no `{path}`", _AGAIN)


def wrong_value(span: Span, path: str, wanted: str, found: Any) -> Diagnostic:
    place = f"`{path}` in the saved fit" if path else "a saved fit"
    return error("damaged-fit", span, f"{place} must be {wanted}, not {_quoted(found)}", _AGAIN)


def bad_covariance(span: Span, fault: str) -> Diagnostic:
    hint = f"{_AGAIN}; from another program, check that its fit converged, and write every digit"
    return error("damaged-fit", span, f"the covariance of the saved fit {fault}", hint)


def total_varies(span: Span, names: Sequence[str]) -> Diagnostic:
    return bad_covariance(span, f"lets the sum of the probabilities {listing(names)} vary")


def other_format(span: Span, found: int, known: int) -> Diagnostic:
    message = f"the saved fit has format {found}, and this release reads format {known}"
    return error("fit-format", span, message, "upgrade icthmc-dsl, or " * (found > known) + _AGAIN)


def _mismatch(span: Span, difference: str) -> Diagnostic:
    hint = "run the model, and any `--set`, that it was fitted with; or fit this one, with `icm fit`"
    return error("fit-mismatch", span, f"the saved fit is not one of this model: {difference}", hint)


def other_numbers(span: Span, missing: Sequence[str], extra: Sequence[str]) -> Diagnostic:
    parts = [f"it has no estimate of {listing(missing)}"] * bool(missing)
    parts += [f"it estimates {listing(extra)}, which the model does not fit"] * bool(extra)
    return _mismatch(span, ", and ".join(parts))


def other_model(span: Span, path: Sequence[str], then: Any, now: Any) -> Diagnostic:
    def shown(value: Any) -> str:
        return "nothing" if value is None else f"`{value}`" if isinstance(value, str) else _quoted(value)

    place = ": ".join(path)
    return _mismatch(span, f"for `{place}` it was fitted with {shown(then)}, and the model has {shown(now)}")


def out_of_range(span: Span, name: str, value: float, low: float, high: float) -> Diagnostic:
    return _mismatch(
        span, f"it has `{name}` = {number(value)}, which the model keeps to [{number(low)}, {number(high)}]"
    )


def wrong_total(span: Span, names: Sequence[str], found: float, total: float) -> Diagnostic:
    return _mismatch(span, f"its {listing(names)} add up to {number(found)}, not to {number(total)}")


def limits_not_used(span: Span, names: Sequence[str], level: float) -> Diagnostic:
    message = (
        f"the saved limits of {listing(names)} are not those that the covariance gives "
        f"at the level {number(level)}, and runs go by the covariance"
    )
    hint = (
        "for another level, use `--level`; for a range of your own, write it in the model in place of `fit`"
    )
    return Diagnostic("fit-limits-unused", "note", message, hint, span)


def no_fitted_numbers(span: Span) -> Diagnostic:
    hint = "write `fit(x)` for each number to estimate, starting from x, as in `rate well -> ill = fit(0.1)`"
    return error("model-without-fit", span, "the model has no `fit(x)`, so it has no use for a fit", hint)


def monitor_without_fit(span: Span) -> Diagnostic:
    hint = "use `model.fit(data).monitor()`, or `model.load_fit(path).monitor()`"
    return error("monitor-without-fit", span, "a monitor needs a value for this number, from a fit", hint)


def at_starting_values(span: Span) -> Diagnostic:
    message = "no fit was given, so each `fit(x)` stands for its starting value, x"
    hint = "to use a saved fit, add `--fit fit.json`; in Python, call the method of the fit"
    return Diagnostic("starting-values", "note", message, hint, span)


def fitted_first(span: Span, numbers: int, subjects: int, is_other_table: bool) -> Diagnostic:
    message = f"no fit was given, so {count(numbers, 'number')} had to be fitted to "
    message += f"the {count(subjects, 'subject')} of this table"
    message += ", and not to the table on the model's `data` line" * is_other_table
    hint = (
        "to predict from an earlier fit, save it with `icm fit MODEL --output fit.json` and add "
        "`--fit fit.json`; in Python, use `model.fit(old).run(new)`"
    )
    return Diagnostic("fitted-first", "note", message, hint, span)
