"""A `lookup`'s columns as the operator that one call needs: its arguments say which columns hold labels."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise, product

import numpy as np

from icthmc_dsl.data.cells.reader import TRUTHS, number_in
from icthmc_dsl.data.table import Table
from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import lookups as messages
from icthmc_dsl.diagnostics.catalogue.wording import MOST_LISTED, composed, number
from icthmc_dsl.model.arrays import Bools, Floats
from icthmc_dsl.model.formulas.lookup import Key, LookupTable
from icthmc_dsl.model.outputs.readings import Value

Labels = tuple[Value, ...]  # those that an argument may be; none for a plain number

_BAND = re.compile(r"(\d+(?:\.\d+)?) *(?:\+|(?:[-\u2013]|to) *(\d+(?:\.\d+)?))")  # `50-54` or `110+`


def lookup_table(name: str, table: Table, arguments: Sequence[Labels], spans: Sequence[Span]) -> LookupTable:
    """Rows whose label no argument can be are left out. Raises ModelError."""
    *headers, last = table.columns
    values = np.array([number_in(cell) for cell in table.columns[last].tolist()])
    table.check(last, np.isnan(values), lambda at, cell: messages.not_a_value(at.span, last, cell))
    entries = [
        _labels(table, header, labels, span) if labels else _numbers(table, header)
        for header, labels, span in zip(headers, arguments, spans, strict=True)
    ]
    for header, column in zip(headers, entries, strict=True):
        _check_strays(table, header, np.isnan(column))
    kept = np.flatnonzero(~np.isnan(entries).any(axis=0))
    keys = tuple(
        Key(header, column[kept], bool(labels), tuple(map(_spelling, labels)) if _are_words(labels) else ())
        for header, column, labels in zip(headers, entries, arguments, strict=True)
    )
    used = table.take(kept)
    _check_repeats(used, keys)
    for place, key in enumerate(keys):
        if not key.is_exact:
            _check_steps(used, keys, place)
    return LookupTable(name, keys, values[kept])


def _line(table: Table, row: int) -> Span:
    return Span(table.file, line=int(table.lines[row]))


def _spelling(label: Value) -> str:
    return label if isinstance(label, str) else number(label)


def _are_words(labels: Labels) -> bool:
    return any(isinstance(label, str) for label in labels)


def _labels(table: Table, header: str, labels: Labels, span: Span) -> Floats:
    """As formulas hold them: by their place, unless all are numbers. NaN for any other."""
    held = dict(zip(labels, range(len(labels)) if _are_words(labels) else labels, strict=True))
    by_fold = {label.casefold(): held[label] for label in labels if isinstance(label, str)}
    cells = list(map(composed, table.columns[header].tolist()))

    def read(text: str) -> Value:
        as_number = number_in(TRUTHS.get(text.casefold(), text))
        return held.get(text, by_fold.get(text.casefold(), held.get(as_number, math.nan)))

    meanings = {text: float(read(text)) for text in dict.fromkeys(cells)}
    unknown = [text for text, meaning in meanings.items() if math.isnan(meaning)]
    if len(unknown) == len(meanings):
        spellings = list(map(_spelling, labels[:MOST_LISTED]))
        raise ModelError(messages.foreign_labels(span, header, unknown[:MOST_LISTED], spellings))
    return np.array([meanings[text] for text in cells])


def _check_strays(table: Table, header: str, is_unknown: Bools) -> None:
    """An unknown label whose rows are just those that a known one lacks is a misspelling of it."""
    if not is_unknown.any():
        return
    cells = table.columns[header].tolist()
    others = [column.tolist() for name, column in list(table.columns.items())[:-1] if name != header]
    rows_of: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for label, *rest in zip(cells, *others, strict=True):
        rows_of[label].add(tuple(rest))
    most = max(map(len, rows_of.values()))
    known = dict.fromkeys(table.columns[header][~is_unknown].tolist())
    short = [label for label in known if len(rows_of[label]) < most]
    for stray, label in product(dict.fromkeys(table.columns[header][is_unknown].tolist()), short):
        if rows_of[stray].isdisjoint(rows_of[label]) and len(rows_of[stray]) + len(rows_of[label]) <= most:
            raise ModelError(messages.misspelt_label(_line(table, cells.index(stray)), stray, label))


def _numbers(table: Table, header: str) -> Floats:
    """A band stands for its first number."""
    cells = table.columns[header].tolist()
    bands = map(_BAND.fullmatch, cells)
    firsts = [
        band[1] if band else TRUTHS.get(cell.casefold(), cell)
        for band, cell in zip(bands, cells, strict=True)
    ]
    entries = np.array(list(map(number_in, firsts)))
    table.check(header, np.isnan(entries), lambda at, cell: messages.not_an_entry(at.span, header, cell))
    return entries


def _named(keys: Sequence[Key], entries: Sequence[float]) -> str:
    return ", ".join(f"{key.header} = {key.text(entry)}" for key, entry in zip(keys, entries, strict=True))


def _rows(keys: Sequence[Key]) -> list[tuple[float, ...]]:
    return list(zip(*(key.entries.tolist() for key in keys), strict=True))


def _check_repeats(table: Table, keys: Sequence[Key]) -> None:
    seen: dict[tuple[float, ...], int] = {}
    for row, entries in enumerate(_rows(keys)):
        if (earlier := seen.setdefault(entries, row)) != row:
            raise ModelError(
                messages.repeated_row(_line(table, row), _named(keys, entries), table.lines[earlier])
            )


def _check_steps(table: Table, keys: Sequence[Key], place: int) -> None:
    """Looks along one column of numbers, in each series of rows that agree in the other columns."""
    rows = _rows(keys)
    series: dict[tuple[float, ...], dict[float, int]] = defaultdict(dict)
    for row, entries in enumerate(rows):
        series[entries[:place] + entries[place + 1 :]][entries[place]] = row
    key = keys[place]
    every = np.unique(key.entries)
    for own in series.values():
        _check_bands(table, key.header, own)
        if len(series) == 1 or len(own) < len(every):  # else the other series vouch for its entries
            _check_order(table, key.header, own)
    fullest = np.sort(max(map(list, series.values()), key=len))
    for own in series.values():
        ordered = np.array(sorted(own))
        places = fullest.searchsorted(ordered)
        holes = np.flatnonzero(np.diff(places) > 1)
        # A series that skips entries more often than not has wider bands.
        if 0 < 2 * len(holes) < len(own) and np.isin(ordered, fullest).all():
            before, after = ordered[holes[0] : holes[0] + 2]
            missing = [*rows[own[after]]]
            missing[place] = fullest[places[holes[0]] + 1]
            raise ModelError(
                messages.missing_row(_line(table, own[after]), _named(keys, missing), number(before))
            )


def _check_bands(table: Table, header: str, own: Mapping[float, int]) -> None:
    cells = table.columns[header]
    for entry, following in pairwise(sorted(own)):
        band = _BAND.fullmatch(cells[own[entry]])
        if band and not (band[2] and 0 <= following - float(band[2]) <= 1):
            raise ModelError(
                messages.bands_do_not_meet(_line(table, own[entry]), band[0], cells[own[following]])
            )


def _check_order(table: Table, header: str, own: Mapping[float, int]) -> None:
    """An entry out of order may be a slip of the finger, unless all are evenly spaced."""
    entries = list(own)
    rises, steps = np.diff(entries) > 0, np.diff(sorted(entries))
    if rises.all() or not rises.any() or np.allclose(steps, steps[0]):
        return
    at = int((rises != (rises.mean() >= 0.5)).argmax())
    span = _line(table, own[entries[at + 1]])
    raise ModelError(messages.out_of_order(span, header, number(entries[at + 1]), number(entries[at])))
