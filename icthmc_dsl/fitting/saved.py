"""The saved fit: JSON that holds estimates and no subject's data. docs/fitting.md describes its fields."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from icthmc_dsl.data import open_text
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import saved_fits as messages
from icthmc_dsl.fitting.estimate import Estimate
from icthmc_dsl.fitting.json_lines import line_of
from icthmc_dsl.model.arrays import Floats
from icthmc_dsl.model.fitting import FittedNumber, Scale, Unfitted
from icthmc_dsl.model.fitting.numbers import NO_TOTAL
from icthmc_dsl.records import dataclass

FORMAT = 1
USUAL_LEVEL = 0.95
LIMITS = ("estimate", "lower", "upper")
_ROUNDING = 1e-4  # relative: other programs may write as few as five digits
_MOST_FREE = 1e9  # another program may have had more parameters than it wrote
_LARGEST = 1e300  # limits divide by an estimate, and the result must be a float too
_OTHER_LIMITS = 0.02  # of an interval's width; rounding moves a limit by less


def to_json(estimate: Estimate, level: float, signature: dict[str, Any]) -> str:
    parameters = []
    for number, *values in zip(estimate.numbers, estimate.values, *estimate.limits(level), strict=True):
        entry: dict[str, Any] = {"name": number.name, **_limits(np.array(values))}
        if number.is_log_factor:
            with np.errstate(over="ignore"):
                entry["hazard_ratio"] = _limits(np.exp(values))
        parameters.append(entry)
    content = {
        "format": FORMAT,
        "log_likelihood": float(estimate.log_likelihood),
        "aic": float(estimate.aic),
        "level": level,
        **({"subjects": int(estimate.subjects), "rows": int(estimate.rows)} if estimate.rows else {}),
        "parameters": parameters,
        "covariance": estimate.covariance.tolist(),
        "diagnostics": [
            {name: getattr(each, name) for name in ("code", "severity", "message", "hint")}
            for each in estimate.diagnostics
        ],
        "model": signature,
    }
    return "{\n" + ",\n".join(f'  "{key}": {_laid_out(value)}' for key, value in content.items()) + "\n}\n"


def _limits(values: Floats) -> dict[str, float | str]:
    """JSON has no number for infinity."""
    return {key: x if math.isfinite(x) else str(x) for key, x in zip(LIMITS, values.tolist(), strict=True)}


def _laid_out(value: Any) -> str:
    """A list has a line for each entry."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    if not (value and isinstance(value, list)):
        return encode(value)
    return "[\n" + ",\n".join(f"    {encode(each)}" for each in value) + "\n  ]"


def read(path: Path, unfitted: Unfitted) -> tuple[Estimate, float]:
    """The estimate and its level. Raises ModelError if the file is damaged, or is another model's."""
    span = Span(str(path))
    with open_text(path, span) as file:
        text = file.read()
    try:
        content = json.loads(text, parse_int=float, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as failure:
        place = Span(span.file, line=failure.lineno, column=failure.colno)
        raise ModelError(messages.not_json(place, failure.msg)) from None
    except (KeyError, RecursionError) as failure:
        reason = f"`{failure.args[0]}` is given twice" if isinstance(failure, KeyError) else "too deep"
        raise ModelError(messages.not_json(span, reason)) from None
    return _estimate(_Value(content, (), span, text), unfitted)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise KeyError(key)
        found[key] = value
    return found


@dataclass(frozen=True)
class _Value:
    """A part of the file, which knows its place in it."""

    content: Any
    keys: tuple[str | int, ...]  # those that lead to it
    span: Span  # of the file
    source: str

    @property
    def path(self) -> str:
        return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys).lstrip(".")

    def place(self) -> Span:
        """For a mistake only, as it reads the text again."""
        return self.span._replace(line=line_of(self.source, self.keys))

    def refuse(self, wanted: str) -> NoReturn:
        raise ModelError(messages.wrong_value(self.place(), self.path, wanted, self.content))

    def _part(self, key: str | int, content: Any) -> "_Value":
        return _Value(content, (*self.keys, key), self.span, self.source)

    def field(self, key: str, default: Any = None) -> "_Value":
        if not isinstance(self.content, dict):
            self.refuse(f"an object with `{key}`")
        part = self._part(key, self.content.get(key, default))
        if key not in self.content and default is None:
            raise ModelError(messages.missing_field(self.place(), part.path))
        return part

    def entries(self, count: int | None = None) -> list["_Value"]:
        if not isinstance(self.content, list) or count not in (None, len(self.content)):
            self.refuse("a list" if count is None else f"a list of {count}, one for each parameter")
        return [self._part(k, each) for k, each in enumerate(self.content)]

    def number(self) -> float:
        if not (isinstance(self.content, float) and math.isfinite(self.content)):
            self.refuse("a finite number")
        return self.content

    def limit(self) -> float:
        return float(self.content) if self.content in ("inf", "-inf") else self.number()

    def count(self) -> int:
        if self.number() < 0 or self.number() % 1:
            self.refuse("a whole number")
        return int(self.content)

    def text(self) -> str:
        if not isinstance(self.content, str):
            self.refuse("text")
        return self.content


def _estimate(file: _Value, unfitted: Unfitted) -> tuple[Estimate, float]:
    if (version := file.field("format").count()) != FORMAT:
        raise ModelError(messages.other_format(file.field("format").place(), version, FORMAT))
    level = file.field("level", USUAL_LEVEL)
    if not 0 < level.number() < 1:
        level.refuse("between 0 and 1")
    numbers = unfitted.numbers
    parameters = file.field("parameters").entries()
    order = _order(parameters, numbers)
    if "model" in file.content:
        _check_model(file.field("model"), unfitted)
    parameters = [parameters[k] for k in order]
    values = np.array([each.field("estimate").number() for each in parameters])
    stated = np.array([[each.field(end).limit() for each in parameters] for end in LIMITS[1:]])
    lines = file.field("covariance").entries(len(numbers))
    covariance = np.array([[cell.number() for cell in line.entries(len(numbers))] for line in lines])
    covariance = _checked_covariance(covariance[np.ix_(order, order)], numbers, file.field("covariance"))
    _check_ranges(values, numbers, parameters)
    values, covariance = _adding_up(values, covariance, unfitted, file.span)
    diagnostics = list(map(_diagnostic, file.field("diagnostics", []).entries()))
    log_likelihood = file.field("log_likelihood").number()
    if not 0 <= file.field("aic").number() / 2 + log_likelihood + 0.5 <= _MOST_FREE:
        file.field("aic").refuse("twice the number of free parameters, less twice the log-likelihood")
    estimate = Estimate(
        numbers,
        values,
        covariance,
        log_likelihood,
        round(file.field("aic").number() / 2 + log_likelihood),
        file.field("subjects", 0.0).count(),
        file.field("rows", 0.0).count(),
        diagnostics,
        {
            k: (lower, upper)
            for k, (lower, upper) in enumerate(stated.T.tolist())
            if numbers[k].scale is Scale.PLAIN and math.isinf(upper - lower)
        },
    )
    diagnostics += _other_limits(estimate, level.number(), stated, file.span)
    return estimate, level.number()


def _order(parameters: Sequence[_Value], numbers: Sequence[FittedNumber]) -> list[int]:
    """Where the file has each of the model's numbers."""
    places: dict[str, int] = {}
    for place, each in enumerate(parameters):
        if places.setdefault(each.field("name").text(), place) != place:
            each.field("name").refuse("a name that no other parameter has")
    names = [each.name for each in numbers]
    if places.keys() != set(names):
        missing = [name for name in names if name not in places]
        extra = [name for name in places if name not in names]
        span = parameters[places[extra[0]]].place() if extra else numbers[names.index(missing[0])].span
        raise ModelError(messages.other_numbers(span, missing, extra))
    return [places[name] for name in names]


def _check_model(saved: _Value, unfitted: Unfitted) -> None:
    if not isinstance(saved.content, dict):
        saved.refuse("an object")
    ours = json.loads(json.dumps(unfitted.signature), parse_int=float)
    for path, then, now in _differences(saved.content, ours, ()):
        raise ModelError(messages.other_model(saved.place(), path, then, now))


def _differences(saved: Any, ours: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """Each with its place, and what the two have there: None for nothing."""
    if isinstance(saved, dict) and isinstance(ours, dict):
        for key in ours | saved:
            yield from _differences(saved.get(key), ours.get(key), (*path, key))
    elif isinstance(saved, list) and isinstance(ours, list):
        then = [each for each in saved if each not in ours]
        now = [each for each in ours if each not in saved]
        if then or now:
            yield path, next(iter(then), None), next(iter(now), None)
        elif saved != ours:
            yield path, saved, ours
    elif saved != ours:
        yield path, saved, ours


def _check_ranges(values: Floats, numbers: Sequence[FittedNumber], parameters: Sequence[_Value]) -> None:
    for number, value, stated in zip(numbers, values, parameters, strict=True):
        if not number.low <= value <= number.high:
            span = stated.field("estimate").place()
            raise ModelError(messages.out_of_range(span, number.name, value, number.low, number.high))
        if value and not 1 / _LARGEST <= abs(value) <= _LARGEST:
            stated.field("estimate").refuse(f"0, or between {1 / _LARGEST:g} and {_LARGEST:g} in size")


def _checked_covariance(covariance: Floats, numbers: Sequence[FittedNumber], stated: _Value) -> Floats:
    """It is judged by its correlations, since the numbers may have any units."""
    variances = covariance.diagonal()
    for k in np.flatnonzero(variances < 0).tolist():
        raise ModelError(
            messages.bad_covariance(stated.place(), f"gives `{numbers[k].name}` a negative variance")
        )
    products = np.outer(np.sqrt(variances), np.sqrt(variances))
    for is_wrong, fault in (
        (np.abs(covariance / 2 - covariance.T / 2) > _ROUNDING * products, "is not symmetric"),
        (np.abs(covariance) / (1 + _ROUNDING) > products, "is not positive: it has a correlation above 1"),
    ):
        for j, k in np.argwhere(is_wrong):
            pair = f"`{numbers[j].name}` and `{numbers[k].name}`"
            raise ModelError(messages.bad_covariance(stated.place(), f"{fault}, for {pair}"))
    covariance = covariance / 2 + covariance.T / 2
    correlations = covariance / np.where(products > 0, products, 1)
    if np.linalg.eigvalsh(correlations)[0] < -_ROUNDING * len(numbers):
        fault = "is not positive: it gives a combination of the parameters a negative variance"
        raise ModelError(messages.bad_covariance(stated.place(), fault))
    return covariance


def _adding_up(values: Floats, covariance: Floats, unfitted: Unfitted, span: Span) -> tuple[Floats, Floats]:
    """Of each set of probabilities, the largest takes up the file's rounding."""
    values, covariance = values.copy(), covariance.copy()
    groups = np.array([each.total for each in unfitted.numbers])
    for group in np.unique(groups[groups != NO_TOTAL]).tolist():
        own = np.flatnonzero(groups == group)
        names = [unfitted.numbers[k].name for k in own.tolist()]
        total = unfitted.totals[group]
        if abs(values[own].sum() - total) > _ROUNDING * len(own):
            raise ModelError(messages.wrong_total(span, names, values[own].sum(), total))
        block = covariance[np.ix_(own, own)]
        if abs(block.sum()) > _ROUNDING * np.abs(block).sum():
            raise ModelError(messages.total_varies(span, names))
        largest = own[values[own].argmax()]
        others = own[own != largest]
        values[largest] = total - values[others].sum()
        covariance[largest] = -covariance[others].sum(axis=0)
        covariance[:, largest] = -covariance[:, others].sum(axis=1)
    return values, covariance


def _diagnostic(entry: _Value) -> Diagnostic:
    code, severity, message, hint = (entry.field(k).text() for k in ("code", "severity", "message", "hint"))
    if not (code.isascii() and code.replace("-", "").isalnum()):
        entry.field("code").refuse("the code of a message")
    return Diagnostic(code, "note" if severity == "note" else "warning", message, hint, entry.span)


def _other_limits(estimate: Estimate, level: float, stated: Floats, span: Span) -> list[Diagnostic]:
    """Runs go by the covariance, so limits that were edited would otherwise be dropped in silence."""
    ours = np.array(estimate.limits(level))
    with np.errstate(invalid="ignore"):
        slack = _OTHER_LIMITS * (ours[1] - ours[0]) + _ROUNDING * np.abs(estimate.values)
        differ = np.flatnonzero((np.abs(stated - ours) > slack).any(axis=0))
    names = [estimate.numbers[k].name for k in differ.tolist()]
    return [messages.limits_not_used(span, names, level)] if names else []
