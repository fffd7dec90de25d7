"""The `unit` and `dates` lines, and a date as the start."""

import re

from icthmc_dsl.analysis.scope import Namespace, Scope
from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import dates as messages
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.model.calendar import UNITS, Dating, Moment
from icthmc_dsl.model.moments import ORDERS, moments_in
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st

_PART = re.compile(r"day|month|year|d+|m+|b|y+")


def dating(
    unit: st.Unit | None, dates: st.Dates | None, start: st.Start | None, namespace: Namespace
) -> Dating:
    name = namespace.attempt(_unit, unit.name) if unit else None
    order = namespace.attempt(_order, dates.name) if dates else None
    if not (date := start and date_of(start, namespace)):
        return Dating(name, None, order)
    if not unit:
        namespace.diagnostics.append(messages.without_unit(Place(date.span), date.text))
    return Dating(name, namespace.attempt(_moment, date, order), order)


def date_of(start: st.Start, namespace: Namespace) -> ex.Name | None:
    time = start.time
    return (
        time if isinstance(time, ex.Name) and time.is_quoted and not Scope(namespace).kind_of(time) else None
    )


def _unit(name: ex.Name) -> str:
    if (singular := name.text.removesuffix("s")) not in UNITS:
        raise ModelError(messages.unknown_unit(name.span, name.text, list(UNITS)))
    return singular


def _order(pattern: ex.Name) -> str:
    order = "".join(part[0] for part in _PART.findall(pattern.text.casefold())[:3]).replace("b", "m")
    if order not in ORDERS:
        raise ModelError(messages.bad_format(pattern.span, pattern.text))
    return order


def _moment(date: ex.Name, order: str | None) -> Moment:
    if len(moments := moments_in(date.text, order)) != 1:
        raise ModelError(messages.bad_start(date.span, date.text))
    return moments.pop()
