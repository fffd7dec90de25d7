"""A gap of any length: by one series, by several, or by squaring, whichever is least work."""

from math import ceil, exp, inf, log, log2

from icthmc_dsl.engine.compilation.jit import inlined, kernel
from icthmc_dsl.engine.likelihood.series import backward, forward
from icthmc_dsl.engine.likelihood.tables import MOST_JUMPS, MOST_WORK, Flow
from icthmc_dsl.model.arrays import Floats

_TERMS = 100  # of a series with MOST_JUMPS
_EXP_WORK = 8  # an exponential, in multiplications


@inlined
def set_stays(flow: Flow) -> float:
    """Returns the greatest exit rate."""
    size = len(flow.stay)
    for state in range(size):
        flow.stay[state] = 0.0
    for edge in range(len(flow.rate)):
        flow.stay[flow.source[edge]] += flow.rate[edge]
    fastest = 0.0
    for state in range(size):
        fastest = max(fastest, flow.stay[state])
    for state in range(size):
        flow.stay[state] = fastest - flow.stay[state]
    return fastest


@inlined
def cross(flow: Flow, time: float, before: Floats, after: Floats, posterior: Floats, is_back: bool) -> None:
    """Fills `after`; or, on the way back, changes the posterior and adds to the rates' slopes."""
    fastest = set_stays(flow)
    if fastest * time > MOST_JUMPS:
        _cross_stiff(flow, fastest, time, before, after, posterior, is_back)
    elif is_back:
        backward(flow, fastest, time, before, after, posterior)
    else:
        forward(flow, fastest, time, before, after)


@kernel
def _cross_stiff(
    flow: Flow, fastest: float, time: float, before: Floats, after: Floats, posterior: Floats, is_back: bool
) -> None:
    size, jumps = len(before), fastest * time
    for state in range(size):
        flow.is_wanted[state] = True
    one_series = _TERMS * (size + len(flow.rate))
    in_parts = jumps / MOST_JUMPS * one_series
    squared = log2(jumps) * _EXP_WORK * float(size) ** 3 + size * one_series
    if min(in_parts, squared) > MOST_WORK:
        for state in range(size):
            after[state] = -inf
    elif in_parts < squared:
        _in_parts(flow, fastest, time, before, after, posterior, is_back)
    else:
        _by_squaring(flow, fastest, time, before, after, posterior, is_back)


@inlined
def copy(source: Floats, target: Floats) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@kernel
def _in_parts(
    flow: Flow, fastest: float, time: float, before: Floats, after: Floats, posterior: Floats, is_back: bool
) -> None:
    parts = ceil(fastest * time / MOST_JUMPS)
    copy(before, flow.spare[0])
    for part in range(parts):
        forward(flow, fastest, time / parts, flow.spare[part], flow.spare[part + 1])
    copy(flow.spare[parts], after)
    for part in range(parts - 1 if is_back else -1, -1, -1):
        backward(flow, fastest, time / parts, flow.spare[part], flow.spare[part + 1], posterior)


@kernel
def _by_squaring(
    flow: Flow, fastest: float, time: float, before: Floats, after: Floats, posterior: Floats, is_back: bool
) -> None:
    """Matrix `k` takes the lines from `k * size`, and holds the logs of the chances over 2^k short times.

    On the way back, two more count how often the path is expected to take each such move.
    """
    size = len(before)
    levels = ceil(log2(fastest * time))
    short = time * 0.5**levels
    last, counts, halves = levels * size, (levels + 1) * size, (levels + 2) * size
    start = flow.spare[(levels + 3) * size]
    for state in range(size):
        _set_certain(start, state)
        forward(flow, fastest, short, start, flow.spare[state])
    for line in range(last):
        _multiply(flow, flow.spare[line], line - line % size, flow.spare[line + size])
        _normalise(flow.spare[line + size])
    _multiply(flow, before, last, after)
    if not is_back:
        return
    copy(posterior, start)
    for state in range(size):
        posterior[state] = 0.0
    _clear(flow.spare[counts : counts + size])
    _share_out(flow, before, last, after, start, posterior, counts)
    for first in range(last - size, -1, -size):
        _clear(flow.spare[halves : halves + size])
        for state in range(size):
            left, product = flow.spare[first + state], flow.spare[first + size + state]
            _share_out(
                flow, left, first, product, flow.spare[counts + state], flow.spare[halves + state], halves
            )
        counts, halves = halves, counts
    for state in range(size):
        _set_certain(start, state)
        backward(flow, fastest, short, start, flow.spare[state], flow.spare[counts + state])


@inlined
def _clear(matrix: Floats) -> None:
    for line in range(len(matrix)):
        for column in range(matrix.shape[1]):
            matrix[line, column] = 0.0


@inlined
def _set_certain(logs: Floats, own: int) -> None:
    for state in range(len(logs)):
        logs[state] = 0.0 if state == own else -inf


@kernel
def _multiply(flow: Flow, left: Floats, matrix: int, product: Floats) -> None:
    size = len(left)
    for end in range(size):
        top = -inf
        for middle in range(size):
            top = max(top, left[middle] + flow.spare[matrix + middle, end])
        total = 0.0
        for middle in range(size if top > -inf else 0):
            total += exp(left[middle] + flow.spare[matrix + middle, end] - top)
        product[end] = top + log(total) if top > -inf else top


@kernel
def _normalise(logs: Floats) -> None:
    """Or each squaring would double the rounding in a row's sum."""
    total = 0.0
    for state in range(len(logs)):
        total += exp(logs[state])
    for state in range(len(logs)):
        logs[state] -= log(total)


@kernel
def _share_out(
    flow: Flow, left: Floats, matrix: int, product: Floats, counts: Floats, to_left: Floats, to_matrix: int
) -> None:
    """The counts of a product go to the pairs of factors, in proportion to their chances."""
    size = len(left)
    for end in range(size):
        for middle in range(size if counts[end] > 0 else 0):
            share = counts[end] * exp(left[middle] + flow.spare[matrix + middle, end] - product[end])
            to_left[middle] += share
            flow.spare[to_matrix + middle, end] += share
