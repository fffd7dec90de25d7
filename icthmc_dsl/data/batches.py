"""A table as batches of whole subjects, sorted on disk so that it need not fit in memory."""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import pairwise

import numpy as np

from icthmc_dsl.data.cells.convert import subjects_of
from icthmc_dsl.data.cells.covariates import covariate_cells, filled
from icthmc_dsl.data.cells.reader import numbers_in
from icthmc_dsl.data.checks.subjects import check_subjects
from icthmc_dsl.data.files.decimals import telling_marks
from icthmc_dsl.data.files.table_file import streamed
from icthmc_dsl.data.sources import Data, file_of, read_table
from icthmc_dsl.data.spool import Spool
from icthmc_dsl.data.table import TEXT, Events, Table, joined
from icthmc_dsl.data.times.dates import telling_times, times_of
from icthmc_dsl.data.times.follow_up import FollowUp
from icthmc_dsl.diagnostics import Span
from icthmc_dsl.diagnostics.catalogue.data import Place
from icthmc_dsl.model.arrays import Floats, Ints
from icthmc_dsl.model.formulas.loops import FIRST, TIME
from icthmc_dsl.model.specification import Specification

MOST_ROWS = 20_000  # in a batch of several subjects, which bounds the memory that its plan takes


class Batches:
    """Memory holds the subjects' ids, and one block or batch of rows."""

    def __init__(self, specification: Specification, data: Data | None, fewest: int) -> None:
        """There are about `fewest` batches or more, if there are as many subjects."""
        self._specification = specification
        self._spool = Spool()
        self._is_held = False
        named = file_of(data, specification)
        self._csv = streamed(named, specification) if named else None
        self._events: tuple[Events, ...] = ()
        self._telling: dict[Hashable, Table] = {}
        self._places: dict[int, array[int]] = defaultdict(lambda: array("q"))
        blocks = self._csv.blocks() if self._csv else filter(None, [read_table(data, specification)])
        with Spool() as unsorted:
            counts = self._count(blocks, unsorted)
            batch = _batch_numbers(counts, min(MOST_ROWS, max(int(counts.sum()) // fewest, 1)))
            for block, subject in unsorted:
                self._deal(block, batch[subject])

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Table]:
        """In the order in which the subjects first appear. It can be done once, unless they are `held`."""
        with nullcontext() if self._is_held else self._spool:
            yield from self._tables()

    @contextmanager
    def held(self) -> Iterator[None]:
        """For several passes: a pipe could not be read again."""
        self._is_held = True
        with self._spool:
            yield

    def covariates(self) -> dict[str, Floats]:
        """The values that the rates take in the whole table, by a pass over it. Raises ModelError."""
        declared = self._specification.covariates
        codes = self._specification.recodings
        seen: set[tuple[float, ...]] = set()
        names = self._specification.chain.rate_covariates
        for table in self._tables():
            subject = subjects_of(table)[1]
            times = times_of(table, subject, self._specification)[0]
            values = {TIME: times, FIRST: times[np.unique(subject, return_index=True)[1]][subject]}
            values |= {
                name: np.full(len(times), x) for name, x in self._specification.chain.constants.items()
            }
            for name in declared.keys() & names:
                given = covariate_cells(table, declared[name], codes.get(name, {}))
                values[name] = filled(table, declared[name], given, subject, times)
            seen.update(map(tuple, np.column_stack([values[name] for name in names]).tolist()))
        return dict(zip(names, np.array(sorted(seen)).reshape(len(seen), len(names)).T, strict=True))

    def _tables(self) -> Iterator[Table]:
        for number in range(len(self)):
            yield self._finished(joined([self._spool.read(at) for at in self._places[number]]))

    def _count(self, blocks: Iterator[Table], unsorted: Spool) -> Ints:
        """Each subject's number of rows."""
        numbers: dict[str, int] = {}
        counts = np.zeros(0, np.int64)
        firsts = array("q")
        file = ""
        follow_up = FollowUp()
        for block in blocks:
            ids, codes = subjects_of(block)
            subject = np.array([numbers.setdefault(name, len(numbers)) for name in ids])[codes]
            seen, rows = np.unique(subject, return_index=True)
            firsts.extend(block.lines[rows[seen >= len(counts)]].tolist())
            file, self._events = block.file, block.events
            counts = np.pad(counts, (0, len(numbers) - len(counts)))
            np.add.at(counts, subject, 1)
            unsorted.add((replace(block, events=()), subject))
            self._keep_telling_rows(block)
            if not self._specification.has_start_line:
                follow_up.add(subject, _rough_times(block))
        names = list(numbers)

        def first_row(subject: int) -> Place:
            return Place(Span(file, line=firsts[subject]), names[subject])

        check_subjects(names, first_row, self._specification)
        if names and not self._specification.has_start_line:
            follow_up.check(self._specification, first_row)
        return counts

    def _keep_telling_rows(self, block: Table) -> None:
        """What a comma or a date means can follow from another subject's row, so each batch gets those."""
        rows = telling_times(block) | (telling_marks(block) if self._csv else {})
        for kind, row in rows.items():
            self._telling.setdefault(kind, replace(block.take([row]), events=()))

    def _deal(self, block: Table, batch: Ints) -> None:
        order = np.argsort(batch, kind="stable")
        numbers, firsts = np.unique(batch[order], return_index=True)
        for number, (first, end) in zip(numbers.tolist(), pairwise([*firsts, len(order)]), strict=True):
            self._places[number].append(self._spool.add(block.take(order[first:end])))

    def _finished(self, batch: Table) -> Table:
        both = joined([*self._telling.values(), batch])
        count = len(self._telling)
        both = self._csv.finished(both) if self._csv else replace(both, events=self._events)
        return replace(both.take(slice(count, None)), context=both.take(slice(count)))


def _rough_times(block: Table) -> Floats:
    """NaN for what is no number. Decimal commas are settled only once all rows are known."""
    cells = block.columns["time"]
    return numbers_in(np.strings.replace(cells, ",", ".") if cells.dtype == TEXT else cells)


def _batch_numbers(counts: Ints, size: int) -> Ints:
    """A subject with more rows than a batch should have is alone in its own."""
    slot = (counts.cumsum() - counts) // size
    is_long = counts > size
    return np.append(0, ((slot[1:] != slot[:-1]) | is_long[1:]).cumsum())[: len(counts)]
