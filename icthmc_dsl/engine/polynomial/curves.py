"""A number that follows time, in the time of one step."""

from icthmc_dsl.engine.compilation.jit import Record, kernel
from icthmc_dsl.engine.polynomial.tables import ROUNDING, NumberTable

_NEGLIGIBLE = 1e-14  # of a number's size: higher powers of time that add up to less join its remainder


@kernel
def enter_step(table: NumberTable, rate_set: Record, number: Record, time: float, length: float) -> None:
    """Writes its terms in u, which runs from 0 at `time` to 1 at `length` earlier."""
    if number.degree == 0:
        return
    position = width = 0.0
    doubt = 1.0  # of the position; without a segment it may be anywhere
    if rate_set.radius > 0:
        position = (time - rate_set.centre) / rate_set.radius
        width = length / rate_set.radius
        doubt = 4 * ROUNDING * (abs(time) + abs(rate_set.centre) + length) / rate_set.radius
    size = slope = 0.0
    reach = max(abs(position) + width, 1.0)
    for term in range(number.first, number.end):
        curve, shifted = table.curves[term], table.step_curves[term]
        power = 1.0
        for j in range(number.degree + 1):
            shifted[j] = curve[j]
            size += abs(curve[j]) * power
            slope += j * abs(curve[j])
            power *= reach
        for done in range(number.degree):
            for j in range(number.degree - 1, done - 1, -1):
                shifted[j] += position * shifted[j + 1]
        power = 1.0
        for j in range(number.degree + 1):
            shifted[j] *= power
            power *= -width
    number.step_remainder = number.remainder + 2 * doubt * slope + ROUNDING * (2 * number.degree + 2) * size
    _trim(table, number)


@kernel
def _trim(table: NumberTable, number: Record) -> None:
    number.step_size = number.step_remainder
    number.step_degree = 0
    for j in range(number.degree, -1, -1):
        size = 0.0
        for term in range(number.first, number.end):
            size += abs(table.step_curves[term, j])
        number.step_size += size
        if number.step_degree == 0 and j > 0:
            if size <= _NEGLIGIBLE * number.high:
                number.step_remainder += size
            else:
                number.step_degree = j
