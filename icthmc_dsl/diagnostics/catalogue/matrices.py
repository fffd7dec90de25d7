"""Mistakes in the matrices given to `from_matrices`."""

from typing import NamedTuple

from icthmc_dsl.diagnostics import Diagnostic, Span, error
from icthmc_dsl.diagnostics.catalogue.limits import CAP_THE_RATE
from icthmc_dsl.diagnostics.catalogue.wording import number

_SPAN = Span("<matrices>")
_SHAPE = "give both matrices a row and a column for each state"
_NAMES = "give each row its own name"


class Fault(NamedTuple):
    cause: str
    hint: str


UNBOUNDED = Fault("has no upper limit", CAP_THE_RATE)
NOT_FINITE = Fault("is not finite", "write 0 where there is no transition")
NEGATIVE = Fault("is negative", "only the diagonal may be below 0")
REVERSED = Fault("has its lower end above its upper end", "pass the lower matrix first")
POSITIVE_DIAGONAL = Fault("is positive on the diagonal", "pass rates, not transition probabilities")


def bad_entry(fault: Fault, edge: str, index: tuple[int, int], lower: float, upper: float) -> Diagnostic:
    entry = f"the entry [{index[0]}, {index[1]}] for `{edge}`, from {number(lower)} to {number(upper)},"
    return error("matrix-entry", _SPAN, f"{entry} {fault.cause}", fault.hint)


def not_numbers(name: str) -> Diagnostic:
    hint = "pass nested lists, a numpy array or a scipy.sparse matrix"
    return error("matrix-type", _SPAN, f"`{name}` is not a matrix of real numbers", hint)


def not_square(name: str, shape: tuple[int, ...]) -> Diagnostic:
    return error("matrix-shape", _SPAN, f"`{name}` has the shape {shape}, so is not a square matrix", _SHAPE)


def different_sizes(lower: int, upper: int) -> Diagnostic:
    return error("matrix-shape", _SPAN, f"`lower` has {lower:,} rows, but `upper` has {upper:,}", _SHAPE)


def too_large(what: str, limit: int) -> Diagnostic:
    return error(
        "matrix-size", _SPAN, f"the chain is past the limit of {limit:,} {what}", "merge some states"
    )


def wrong_number_of_names(names: int, rows: int) -> Diagnostic:
    return error("matrix-names", _SPAN, f"`states` has {names:,} names for {rows:,} rows", _NAMES)


def repeated_name(name: str) -> Diagnostic:
    return error("matrix-names", _SPAN, f"`states` has the name `{name}` more than once", _NAMES)


def bad_array(name: str, cause: str, hint: str) -> Diagnostic:
    return error("matrix-array", _SPAN, f"`{name}` {cause}", hint)
