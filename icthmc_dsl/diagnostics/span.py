"""A place in a model or a table."""

from typing import NamedTuple


class Span(NamedTuple):
    """Lines and columns count from 1; line 0 stands for the file as a whole."""

    file: str
    text: str = ""  # the line on which the span begins; without it no excerpt is shown
    line: int = 0
    column: int = 0
    end: int = 0  # the column after the last one
    more_lines: int = 0  # how many lines further down `end` lies

    def to(self, last: "Span") -> "Span":
        """From the beginning of this span to the end of a later one."""
        more_lines = last.line + last.more_lines - self.line
        return Span(self.file, self.text, self.line, self.column, last.end, more_lines)

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)
