"""Between our places, in characters from 1, and the editor's, in its own code units from 0."""

import re
from bisect import bisect_right
from itertools import accumulate

from lsprotocol.types import Position, Range
from pygls.workspace import PositionCodec

from icthmc_dsl.diagnostics import Span


class Positions:
    def __init__(self, text: str, codec: PositionCodec) -> None:
        # pygls also splits at form feeds and Unicode separators, which neither editors nor we do.
        self.lines = re.split(r"\r\n?|\n", text)
        self._units = codec.client_num_units
        self._has_mark = text.startswith("\ufeff")  # which our columns leave out

    def place(self, position: Position) -> tuple[int, int]:
        line = "".join(self.lines[position.line : position.line + 1])
        characters = bisect_right(list(accumulate(map(self._units, line))), position.character)
        return position.line + 1, characters + 1 - self._hidden(position.line)

    def range(self, span: Span) -> Range:
        end = span.end if span.column else len(span.text) + 1
        return Range(self._position(span.line, span.column), self._position(span.line + span.more_lines, end))

    def everything(self) -> Range:
        return Range(Position(0, 0), Position(len(self.lines) - 1, self._units(self.lines[-1])))

    def _position(self, line: int, column: int) -> Position:
        index = min(max(line, 1), len(self.lines)) - 1
        return Position(index, self._units(self.lines[index][: max(column - 1, 0) + self._hidden(index)]))

    def _hidden(self, index: int) -> bool:
        return self._has_mark and index == 0
