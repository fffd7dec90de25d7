"""The least value of a polynomial on its box, where each variable runs from -1 to 1."""

from icthmc_dsl.engine.compilation.jit import entry_point, kernel
from icthmc_dsl.engine.polynomial.arithmetic import size_between
from icthmc_dsl.engine.polynomial.tables import ROUNDING, Monomials
from icthmc_dsl.model.arrays import Floats


@entry_point
def minimise(
    monomials: Monomials, polynomials: Floats, least: Floats, points: Floats, slopes: Floats, scratch: Floats
) -> None:
    """Gives each a lower bound and a point near its minimum, and uses it up.

    It also exceeds the bound by `slopes[i]`, which starts at 0, times variable i's distance from the point.
    """
    for k in range(len(polynomials)):
        polynomial, point, slope = polynomials[k], points[k], slopes[k]
        rounding = ROUNDING * (len(polynomial) + 4) * size_between(polynomial, 0, len(polynomial))
        is_changed = len(monomials.up_to) > 1
        while is_changed:
            _fix_plainly_monotone(monomials, polynomial, point, slope, rounding)
            is_changed = False
            for i in range(len(point)):
                if slope[i] == 0 and polynomial[1 + i] != 0:
                    slope[i] = max(_least_slope(monomials, polynomial, i, scratch, rounding), 0.0)
                    if slope[i] > 0:
                        _fix(monomials, polynomial, point, i)
                        is_changed = True
        least[k] = _least_of_rest(monomials, polynomial, point, slope) - rounding


@kernel
def _least_slope(monomials: Monomials, polynomial: Floats, i: int, scratch: Floats, rounding: float) -> float:
    """A lower bound on the derivative in variable i, with the sign that it has at the centre."""
    order, count = len(monomials.up_to) - 1, monomials.powers.shape[1]
    if order < 3:  # a linear derivative has no better bound than the plain one
        return 0.0
    derivative, point, slope = (
        scratch[0, : monomials.up_to[order - 1]],
        scratch[1, :count],
        scratch[2, :count],
    )
    sign = 1.0 if polynomial[1 + i] > 0 else -1.0
    for m in range(len(derivative)):
        derivative[m] = sign * (monomials.powers[m, i] + 1) * polynomial[monomials.product[1 + i, m]]
    for j in range(count):
        slope[j] = 0.0
    _fix_plainly_monotone(monomials, derivative, point, slope, 2 * order * rounding)
    return _least_of_rest(monomials, derivative, point, slope) - 2 * order * rounding


@kernel
def _fix_plainly_monotone(
    monomials: Monomials, polynomial: Floats, point: Floats, slope: Floats, rounding: float
) -> None:
    """Fixes each variable whose linear term outweighs all others in its derivative."""
    is_changed = True
    while is_changed:
        is_changed = False
        for i in range(len(point)):
            if slope[i] > 0 or polynomial[1 + i] == 0:
                continue
            room = abs(polynomial[1 + i]) - len(monomials.up_to) * rounding
            for m in range(1 + len(point), len(polynomial)):
                room -= monomials.powers[m, i] * abs(polynomial[m])
            if room > 0:
                slope[i] = room
                _fix(monomials, polynomial, point, i)
                is_changed = True


@kernel
def _fix(monomials: Monomials, polynomial: Floats, point: Floats, i: int) -> None:
    """Puts a variable in which the polynomial is monotone at its better end."""
    point[i] = -1.0 if polynomial[1 + i] > 0 else 1.0
    for m in range(1, len(polynomial)):
        if monomials.powers[m, i] > 0:
            sign = point[i] if monomials.powers[m, i] % 2 else 1.0
            polynomial[monomials.without[m, i]] += sign * polynomial[m]
            polynomial[m] = 0.0


@kernel
def _least_of_rest(monomials: Monomials, polynomial: Floats, point: Floats, slope: Floats) -> float:
    """Each variable's own parabola exactly, and every other term by its size."""
    least = polynomial[0]
    order = len(monomials.up_to) - 1
    for i in range(len(point) if order else 0):
        if slope[i] > 0:
            continue
        linear, square = polynomial[1 + i], 0.0
        if order > 1:
            place = monomials.product[1 + i, 1 + i]
            square = polynomial[place]
            polynomial[place] = 0.0
        if abs(linear) < 2 * square:
            point[i] = -linear / (2 * square)
            least -= linear * linear / (4 * square)
        else:
            point[i] = -1.0 if linear > 0 else 1.0
            least += square - abs(linear)
    return least - size_between(polynomial, min(1 + len(point), len(polynomial)), len(polynomial))


@entry_point
def monomials_at(monomials: Monomials, points: Floats, values: Floats) -> None:
    for k in range(len(points)):
        values[k, 0] = 1.0
        for m in range(1, len(monomials.degree)):
            i = 0
            while monomials.powers[m, i] == 0:
                i += 1
            value = values[k, monomials.without[m, i]]
            for _ in range(monomials.powers[m, i]):
                value *= points[k, i]
            values[k, m] = value
