"""An explanation in words and tables."""

from collections.abc import Iterable, Iterator, Sequence
from math import isfinite, isnan

import numpy as np

from icthmc_dsl.model.queries.process import Piece, Process, Steps, Weighing
from icthmc_dsl.report.explanation.findings import Explanation, Range
from icthmc_dsl.report.explanation.schedule import Spell, edge_name, schedule, shortened, state_names
from icthmc_dsl.report.table import plain

MOST_LINES = 12  # of one list, so that it takes half a screen
MOST_SPELLS = 6  # of one rate, which has one line


def explanation_text(found: Explanation) -> str:
    if found.is_precise:
        return "\n".join([*_heading(found), "", "There is nothing uncertain to pin."])
    sections = [_heading(found), _ranking(found), _readings(found), *_processes(found)]
    return "\n\n".join("\n".join(section) for section in sections)


def _heading(found: Explanation) -> Iterator[str]:
    yield plain(found.title) + f" (the widest of {found.among:,} rows)" * (found.among > 1)
    estimate = "" if found.estimate is None or isnan(found.estimate) else f", estimate {found.estimate:.5g}"
    yield f"  bounds {found.bounds.text()}, width {found.bounds.width:.4g}{estimate}, status {found.status}"
    if len(found.parts) > 1:
        yield from (f"  {plain(part.name)}: {part.bounds.text()}" for part in found.parts)


def _ranking(found: Explanation) -> Iterator[str]:
    yield "If one thing were known (pinned at its estimate, or else at its centre)"
    rows = [
        (plain(each.name), each.value, each.bounds.text(), _percentage(found, each.bounds))
        for each in found.pinned
    ]
    yield from _aligned([("pinned", "at", "bounds", "narrower by"), *rows])


def _readings(found: Explanation) -> Iterator[str]:
    yield "If the rates were constant"
    yield from _aligned(
        [
            ("reading", "range", "narrower by"),
            ("rates may vary (proved)", found.bounds.text(), ""),
            ("constant rates (proved)", found.proved.text(), _percentage(found, found.proved)),
            (
                "constant rates (found by search)",
                found.attained.text(outwards=False),
                _percentage(found, found.attained),
            ),
        ]
    )
    for side, parameters in found.parameters.items():
        values = [f"{plain(name)} = {value:.4g}" for name, value in parameters.items()]
        yield f"  the {side} end was found at {shortened(values, MOST_LINES)}"
    yield from (f"  note: {caveat}" for caveat in found.caveats)


def _percentage(found: Explanation, narrower: Range) -> str:
    shrinkage = found.shrinkage(narrower)
    return f"{shrinkage:.1%}" if isfinite(shrinkage) and isfinite(found.bounds.width) else ""


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        yield "  ".join(["", *map(str.ljust, cells, widths), last.rjust(widths[-1])]).rstrip()


def _processes(found: Explanation) -> Iterator[Iterable[str]]:
    if not found.parts:
        yield ["The extreme processes are not shown, because each subject has its own."]
    elif not found.parts[0].processes:
        yield ["The extreme processes are not shown, because the model has too many transitions."]
    for title, process in found.titled_processes():
        lines = _process(found, process) if process else ["not shown: which jumps are possible settles it"]
        yield [plain(title), *_indented(lines)]


def _process(found: Explanation, process: Process) -> Iterator[str]:
    starts = [
        f"{plain(found.states[x])} {process.initial[x]:.4g}" for x in np.flatnonzero(process.initial).tolist()
    ]
    yield f"initial distribution: {shortened(starts, MOST_LINES)}"
    yield from _steps(found, process.steps)
    for steps, states, aim in (
        (process.shunning, process.shuns, "least"),
        (process.seeking, ~process.shuns, "most"),
    ):
        if not (lines := list(_steps(found, steps))):
            continue
        if states.any():
            where = f"if the state at {found.when(process.fork)} is {state_names(states, found.states)}"
            yield f"{where}, it then makes the later readings {aim} likely:"
            yield from _indented(lines)
    if process.is_endless:
        yield "not shown: the rates over the infinite horizon, which comes after any times above"


def _steps(found: Explanation, steps: Steps) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for edge, spells in schedule(steps).items():
        alike.setdefault(_spells(found, spells), []).append(edge_name(edge, found.states))
    lines = [f"{shortened(names, 4)}: {course}" for course, names in alike.items()]
    yield from lines[:MOST_LINES]
    if hidden := sum(map(len, list(alike.values())[MOST_LINES:])):
        yield f"... and {hidden:,} more rates"
    yield from _moments(found, steps)
    yield from _weighings(found, [step for step in steps if isinstance(step, Weighing)])


def _spells(found: Explanation, spells: Sequence[Spell]) -> str:
    parts = [f"{_place(spell)} until {found.when(spell.end)}" for spell in spells[:MOST_SPELLS]]
    parts += [f"{len(spells) - MOST_SPELLS:,} more spells"] * (len(spells) > MOST_SPELLS)
    return f"from {found.when(spells[0].start)}, " + ", then ".join(parts)


def _moments(found: Explanation, steps: Steps) -> Iterator[str]:
    """The choices at exact entries and at actions."""
    lines = []
    for piece in (step for step in steps if isinstance(step, Piece) and step.kind != "gap"):
        spells = schedule((piece,), piece.kind).items()
        if chosen := [f"{edge_name(edge, found.states)} {_place(spell)}" for edge, (spell,) in spells]:
            what = f"the action {plain(piece.name)}" if piece.kind == "action" else "the exact entry"
            lines.append(f"at {what}, {found.when(piece.start)}: {shortened(chosen, MOST_LINES)}")
    yield from lines[:MOST_LINES]
    if hidden := len(lines[MOST_LINES:]):
        yield f"... and {hidden:,} more such moments"


def _weighings(found: Explanation, weighings: Sequence[Weighing]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for each in weighings:
        least = state_names(each.is_least, found.states)
        choice = f"least likelihood in {least}, greatest elsewhere" if least else "greatest likelihood"
        alike.setdefault("least likelihood" if each.is_least.all() else choice, []).append(
            found.when(each.time)
        )
    for choice, times in list(alike.items())[:MOST_LINES]:
        yield f"imprecise readings at {shortened(times, MOST_SPELLS)}: {choice}"


def _place(spell: Spell) -> str:
    return {0.0: "low", 1.0: "high"}.get(spell.position, f"at {spell.rate:.4g}")


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
