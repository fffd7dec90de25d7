"""A process rate by rate: where in its range each sits, and for how long."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from icthmc_dsl.diagnostics.catalogue.wording import arrow
from icthmc_dsl.model.queries.process import Piece, Steps
from icthmc_dsl.report.table import plain

# Memory, source, target, cause and place. The last two tell parallel ones apart.
Edge = tuple[int, int, int, str, int]
_BRIEF = 1e-9  # of the whole time


class Spell(NamedTuple):
    start: float
    end: float
    position: float  # 0 at the lower end of the range, and 1 at the upper
    rate: float


def schedule(steps: Steps, kind: str = "gap") -> dict[Edge, list[Spell]]:
    """Of the uncertain rates. Spells too brief to matter go."""
    pieces = [step for step in steps if isinstance(step, Piece) and step.kind == kind]
    brief = _BRIEF * (pieces[-1].end - pieces[0].start) if pieces else 0.0
    spells: dict[Edge, list[Spell]] = {}
    for piece in (piece for piece in pieces if kind != "gap" or piece.end - piece.start > brief):
        for edge, position, rate in _uncertain(piece):
            own = spells.setdefault(edge, [])
            if own and own[-1].position == position and (position in (0, 1) or own[-1].rate == rate):
                own[-1] = Spell(own[-1].start, piece.end, position, rate)
            else:
                start = pieces[0].start if piece.start - pieces[0].start <= brief else piece.start
                own.append(Spell(start, piece.end, position, rate))
    return dict(sorted(spells.items()))


def _uncertain(piece: Piece) -> list[tuple[Edge, float, float]]:
    """Before an exact entry the listed states are never reached, and their rates are recorded as 0."""
    kept = (piece.lower < piece.upper) & (piece.rates >= piece.lower / 2)
    positions = ((piece.rates - piece.lower)[kept] / (piece.upper - piece.lower)[kept]).clip(0, 1).round(6)
    causes = piece.causes or [""]
    ends = np.column_stack([piece.memory, piece.source, piece.target])[kept].tolist()
    places = (np.flatnonzero(kept) % len(causes)).tolist()
    edges = [(m, x, y, causes[place], place) for (m, x, y), place in zip(ends, places, strict=True)]
    return list(zip(edges, positions.tolist(), piece.rates[kept].tolist(), strict=True))


def edge_name(edge: Edge, states: Sequence[str]) -> str:
    memory, source, target, cause, _ = edge
    return plain(arrow(states[source], states[target], cause)) + f" (history {memory})" * bool(memory)


def state_names(chosen: np.ndarray, states: Sequence[str], most: int = 6) -> str:
    """`chosen` has an entry for each state, and in an event for each memory."""
    places = [divmod(place, len(states)) for place in np.flatnonzero(chosen).tolist()]
    names = [plain(states[state]) + f" (history {memory})" * bool(memory) for memory, state in places]
    return shortened(names, most)


def shortened(items: Sequence[str], most: int) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)
