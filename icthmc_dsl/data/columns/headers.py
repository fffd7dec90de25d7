"""Which of a table's columns holds each thing that the model reads."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations

from icthmc_dsl.data.cells.reader import MISSING, is_time_like
from icthmc_dsl.data.columns.shapes import CellsAt, reshaping
from icthmc_dsl.diagnostics import Diagnostic, ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.diagnostics.catalogue import tables
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.model.specification import Specification
from icthmc_dsl.records import dataclass


@dataclass(frozen=True)
class Layout:
    span: Span  # the header's
    headers: Sequence[str]  # one that is empty is called `column N`
    positions: Mapping[str, int]  # by our name
    others: Sequence[int]  # the columns that are not read
    telling: Sequence[int]  # those of them that can tell two rows apart: all but R's or pandas' row names


def folded(header: str) -> str:
    return composed(header.strip()).casefold()


def words_of(header: str) -> str:
    """In lower case and with single spaces: `PatientID` and `patient_id` are alike."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header))).casefold()


def header_of(name: str, specification: Specification) -> str:
    return specification.columns[name].name if name in specification.columns else name


def output_names(specification: Specification) -> list[str]:
    return [name for output in specification.outputs for name in output.components]


def header_rank(cells: Sequence[str], specification: Specification) -> tuple[bool, int, int]:
    """Whether a row names the time column, how many of the model's columns it names, and its width."""
    filled = [folded(cell) for cell in cells if cell.strip()]
    named = [folded(header_of(name, specification)) in filled for name in _names(specification)]
    return named[0], sum(named), len(filled)


def is_other_header(cells: Mapping[str, str], specification: Specification) -> bool:
    """Whether a row, given by our names, has words that the model does not know for its time and readings."""
    texts = [cell for name, cell in cells.items() if name != "subject"]
    if len(cells) < 2 or any(cell in MISSING or is_time_like(cell) for cell in cells.values()):
        return False
    known = {*specification.chain.state_words, *specification.chain.actions}.union(
        *(output.labels for output in specification.outputs),
        *(covariate.labels for covariate in specification.covariates.values()),
        *specification.recodings.values(),
    )
    is_worded = all(text[0].isalpha() and text not in known and "=" not in text for text in texts)
    return is_worded and (len(texts) > 1 or words_of(cells["subject"]) in ("id", "subject"))


def locate(specification: Specification, cells: Sequence[str], span: Span, cells_at: CellsAt) -> Layout:
    """`cells` are the header's. `cells_at` gives a column's first few, to word a mistake."""
    headers = [composed(text.strip()) or tables.unnamed(at) for at, text in enumerate(cells)]
    positions: dict[str, int] = {}
    # Mapped names choose first, so that a header which they take is no longer free.
    for name, header in specification.columns.items():
        positions |= _find(name, header.name, dict(enumerate(headers)), (), span)
    free = {position: text for position, text in enumerate(headers) if position not in positions.values()}
    names = [name for name in _names(specification) if name not in specification.columns]
    for name in names:
        positions |= _find(name, name, free, names, span)
    required = _required(specification)
    _leave_ignored(specification, headers, positions, required)
    others = {at: text for at, text in enumerate(headers) if at not in positions.values()}

    def absent(name: str) -> Diagnostic:
        remedy = reshaping(name, output_names(specification), others, cells_at, "subject" in positions)
        found = [text for text, cell in zip(headers, cells, strict=True) if cell.strip()]
        header = header_of(name, specification)
        # In a table of another shape, a header that comes close holds only some of the readings.
        close = [] if remedy else list(others.values())
        return messages.missing_column(span, header, found, close, remedy or tables.map_column(name))

    if mistakes := [absent(name) for name in required if name not in positions]:
        raise ModelError(*mistakes)
    _check_shared(specification, headers, positions)
    return Layout(span, headers, positions, list(others), [at for at in others if at or cells[at].strip()])


def _names(specification: Specification) -> list[str]:
    usual = ["time", "subject", "state", *output_names(specification), *specification.covariates]
    usual += ["action"] * bool(specification.chain.actions)
    return list(dict.fromkeys([*usual, *specification.columns]))


def _required(specification: Specification) -> list[str]:
    observed = {observation.name for observation in specification.observations}
    outputs = (name for name in output_names(specification) if name not in observed)
    needed = [*specification.columns, *specification.covariates, *specification.recodings, *outputs]
    return list(dict.fromkeys(["time", *needed]))


def _leave_ignored(
    specification: Specification, headers: Sequence[str], positions: dict[str, int], required: Sequence[str]
) -> None:
    """`ignore state` frees a column that only shares a name with one of ours."""
    for ignored, span in specification.ignored.items():
        for name, at in list(positions.items()):
            if headers[at] == ignored or (folded(headers[at]) == folded(ignored) and ignored not in headers):
                if name in required:
                    raise ModelError(tables.ignored_but_needed(span, ignored, name))
                del positions[name]


def _check_shared(specification: Specification, headers: Sequence[str], positions: Mapping[str, int]) -> None:
    read = [name for name in output_names(specification) if name in positions]
    if len({positions[name] for name in read}) == len(read) or "shared-column" in specification.allowed:
        return
    first, second = next((a, b) for a, b in combinations(read, 2) if positions[a] == positions[b])
    mapped = specification.columns.get(second) or specification.columns[first]
    raise ModelError(tables.shared_column(mapped.span, headers[positions[first]], first, second))


def _find(
    name: str, wanted: str, headers: dict[int, str], rivals: Sequence[str], span: Span
) -> dict[str, int]:
    """Letter case counts only where it tells two columns, or two of our names, apart."""
    folded = wanted.casefold()
    matches = [position for position, text in headers.items() if text == wanted] or [
        position for position, text in headers.items() if text.casefold() == folded and text not in rivals
    ]
    if len(matches) > 1:
        raise ModelError(messages.repeated_column(span, wanted))
    return {name: matches[0]} if matches else {}
