"""Which of a table's columns holds each thing that the model reads."""

from collections.abc import Sequence

from icthmc_dsl.diagnostics import ModelError, Span
from icthmc_dsl.diagnostics.catalogue import data as messages
from icthmc_dsl.diagnostics.catalogue.wording import composed
from icthmc_dsl.model.specification import Specification


def header_of(name: str, specification: Specification) -> str:
    return specification.columns[name].name if name in specification.columns else name


def locate(specification: Specification, headers: Sequence[str], span: Span) -> dict[str, int]:
    """The position of each of our columns that the table has. `span` is the header's."""
    headers = list(map(composed, headers))
    outputs = [name for output in specification.outputs for name in output.components]
    positions: dict[str, int] = {}
    # Mapped names choose first, so that a header which they take is no longer free.
    for name, header in specification.columns.items():
        positions |= _find(name, header.name, dict(enumerate(headers)), (), span)
    free = {position: text for position, text in enumerate(headers) if position not in positions.values()}
    names = [
        name
        for name in ("time", "subject", "state", *outputs, *specification.covariates)
        if name not in specification.columns
    ]
    for name in names:
        positions |= _find(name, name, free, names, span)
    observed = {observation.name for observation in specification.observations}
    needed = [*specification.covariates, *specification.recodings, *(n for n in outputs if n not in observed)]
    required = dict.fromkeys(["time", *specification.columns, *needed])
    if absent := [name for name in required if name not in positions]:
        raise ModelError(
            *(messages.missing_column(span, n, header_of(n, specification), headers) for n in absent)
        )
    return positions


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
