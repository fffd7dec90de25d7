"""Tables in Markdown and LaTeX. They come in pieces, so that rows can be streamed."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence

Row = Sequence[str]

# An underscore inside a word is no emphasis.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|~^$&@]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "#$%&_{}"},
        **{sign: "{" + sign + "}" for sign in "[]*"},  # the `\\` before a row would take them for its own
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",  # the default text font has no straight one
    }
)
_LIGATURE = re.compile(r"([-,])(?=\1)")


def markdown(names: Row, rows: Iterable[Row], textual: Container[str]) -> Iterator[str]:
    """A pipe table. The `textual` columns are set to the left, and the others hold numbers."""

    def line(row: Iterable[str]) -> str:
        return "| " + " | ".join(_MARKDOWN_SPECIAL.sub(r"\\\g<0>", cell) for cell in row) + " |\n"

    yield line(names)
    yield line(":--" if name in textual else "--:" for name in names)
    yield from map(line, rows)


def latex(names: Row, rows: Iterable[Row], textual: Container[str]) -> Iterator[str]:
    """A `tabular` that needs no package."""
    writers = [latex_text if name in textual else _latex_number for name in names]
    yield "\\begin{tabular}{" + "".join("l" if name in textual else "r" for name in names) + "}\n\\hline\n"
    yield " & ".join(map(latex_text, names)) + " \\\\\n\\hline\n"
    for row in rows:
        yield " & ".join(write(cell) for write, cell in zip(writers, row, strict=True)) + " \\\\\n"
    yield "\\hline\n\\end{tabular}\n"


def latex_text(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", text.translate(_LATEX_ESCAPES))


def _latex_number(text: str) -> str:
    mantissa, _, exponent = text.replace("inf", r"\infty").partition("e")
    return text and (f"${mantissa} \\times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$")
