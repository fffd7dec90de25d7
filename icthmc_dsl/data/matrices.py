"""Matrices of lower and upper rates, dense or sparse, to a chain."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from icthmc_dsl.data.arrays import functions_of, initial_ends, sets_of
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import matrices as messages
from icthmc_dsl.diagnostics.catalogue.limits import MOST_STATES, MOST_TRANSITIONS
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.model.arrays import Bools, Floats, Ints, distinct
from icthmc_dsl.model.chain.chain import Chain
from icthmc_dsl.model.chain.rows import Rows


class _Nonzeros(NamedTuple):
    size: int
    places: Ints  # row * size + column
    values: Floats

    def at(self, places: Ints) -> Floats:
        """A sparse matrix may list a place twice, and then means the sum."""
        return np.bincount(np.searchsorted(places, self.places), self.values, len(places)).astype(np.float64)


def chain_from_matrices(
    lower: Any,
    upper: Any,
    states: Sequence[str] | None,
    sets: Mapping[str, Any] | None = None,
    functions: Mapping[str, Any] | None = None,
    initial: Any = None,
) -> Chain:
    """Its `initial` holds only the ends, of which analysis makes a set of distributions."""
    low, high = _nonzeros(lower, "lower"), _nonzeros(upper, "upper")
    if low.size != high.size:
        raise ModelError(messages.different_sizes(low.size, high.size))
    names = _names(states, low.size)
    _check_labels([("lower", lower), ("upper", upper), *_vectors(sets, functions, initial)], names)
    for what, matrix in (("lower", low), ("upper", high)):
        _check_direction(what, matrix)
    places = distinct(np.concatenate([low.places, high.places]))
    source, target = np.divmod(places, low.size)
    least, most = low.at(places), high.at(places)
    _check(names, source, target, least, most)
    kept = (source != target) & (most > 0)
    if kept.sum() > MOST_TRANSITIONS:
        raise ModelError(messages.too_large("transitions", MOST_TRANSITIONS))
    rates = Rows.from_edges(low.size, source[kept], target[kept], least[kept], most[kept])
    start = None
    if initial is not None:
        least, most = initial_ends(initial, low.size)
        possible = np.flatnonzero(most)
        start = Rows.from_edges(1, np.zeros_like(possible), possible, least[possible], most[possible])
    exact = np.zeros(low.size, dtype=bool)
    return Chain(
        names, rates, start, exact, sets=sets_of(sets, names), functions=functions_of(functions, low.size)
    )


def _vectors(sets: Any, functions: Any, initial: Any) -> Iterator[tuple[str, Any]]:
    for what, named in (("sets", sets), ("functions", functions)):
        if isinstance(named, Mapping):
            yield from ((f"{what}[{name!r}]", each) for name, each in named.items())
    for end in initial if isinstance(initial, tuple | list) and len(initial) == 2 else [initial]:
        yield "initial", end


def _check_labels(arrays: Sequence[tuple[str, Any]], names: Sequence[str]) -> None:
    """Arrays go by position, so pandas' labels must agree with the names, and with each other."""
    orders = {frozenset(names): list(names)}
    for what, given in arrays:
        for axis in getattr(given, "axes", ()):
            labels = [composed(str(label)) for label in axis]
            if orders.setdefault(frozenset(labels), labels) != labels:
                hint = "put it in the order of `states`, as `.loc[states]` or `.loc[states, states]` does"
                raise ModelError(messages.bad_array(what, "has the states' labels in another order", hint))


def _check_direction(what: str, matrix: _Nonzeros) -> None:
    """Some fields write a generator with its columns as the states that are left."""
    source, target = np.divmod(matrix.places, matrix.size)
    rows, columns = (
        np.abs(np.bincount(state, matrix.values)) <= 1e-9 * np.bincount(state, np.abs(matrix.values))
        for state in (source, target)
    )
    if columns.all() and not rows.all():
        hint = "entry [i, j] is the rate from i to j: transpose it, or if it is right set its diagonal to 0"
        raise ModelError(messages.bad_array(what, "has columns that add up to 0, and rows that do not", hint))


def _nonzeros(matrix: Any, name: str) -> _Nonzeros:
    is_sparse = hasattr(matrix, "tocoo")
    matrix = matrix.tocoo() if is_sparse else _reals(matrix, name)
    if matrix.ndim != 2 or not matrix.shape[0] == matrix.shape[1] > 0:
        raise ModelError(messages.not_square(name, matrix.shape))
    size = matrix.shape[0]
    if size > MOST_STATES:
        raise ModelError(messages.too_large("states", MOST_STATES))
    if is_sparse:
        return _Nonzeros(size, matrix.row.astype(np.int64) * size + matrix.col, _reals(matrix.data, name))
    places = np.flatnonzero(matrix)
    return _Nonzeros(size, places, matrix.ravel()[places])


def _reals(values: Any, name: str) -> Floats:
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ModelError(messages.not_numbers(name))


def _names(states: Sequence[str] | None, size: int) -> tuple[str, ...]:
    given = (f"s{index}" for index in range(size)) if states is None else map(str, states)
    names = tuple(map(composed, given))
    if len(names) != size:
        raise ModelError(messages.wrong_number_of_names(len(names), size))
    if len(set(names)) < size:
        raise ModelError(messages.repeated_name(Counter(names).most_common(1)[0][0]))
    return names


def _check(names: Sequence[str], source: Ints, target: Ints, lower: Floats, upper: Floats) -> None:
    is_rate = source != target
    faults: dict[messages.Fault, Bools] = {
        messages.UNBOUNDED: is_rate & np.isposinf(upper),
        messages.NOT_FINITE: is_rate & ~(np.isfinite(lower) & np.isfinite(upper)),
        messages.NEGATIVE: is_rate & (np.minimum(lower, upper) < 0),
        messages.REVERSED: is_rate & (lower > upper),
        messages.POSITIVE_DIAGONAL: ~is_rate & (np.maximum(lower, upper) > 0),
    }
    for fault, found in faults.items():
        if found.any():
            at = found.argmax()
            edge = f"{names[source[at]]} -> {names[target[at]]}"
            raise ModelError(messages.bad_entry(fault, edge, (source[at], target[at]), lower[at], upper[at]))
