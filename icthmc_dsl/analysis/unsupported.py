"""The parts of the language that the grammar reads and the rest of the pipeline cannot yet run."""

from typing import NoReturn

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import queries as qu
from icthmc_dsl.syntax import statements as st

STATEMENTS: dict[type, str] = {
    st.Assume: "`assume constant rates`",
}

# Each node is named for the one place where analysis meets it and cannot go on.
_CONSTRUCTS: dict[type, str] = STATEMENTS | {
    ex.Vector: "an interval as a distribution's parameter",
    ex.Name: "a query at `infinity`",
    ex.Infix: "an event over several times",
    ex.Unary: "`not` in an event",
    qu.ReadAt: "the probability of a reading",
    qu.Ever: "`ever`",
    qu.Always: "`always`",
    qu.Total: "a total `during` a window",
    qu.TimeIn: "`time in`",
    qu.TimeUntil: "`time until`",
    qu.Likeliest: "`likeliest`",
    qu.Threshold: "a comparison of a query with a number",
}


def refuse(node: ex.Node) -> NoReturn:
    construct = f"`{node.name.text}`" if isinstance(node, ex.Call) else _CONSTRUCTS[type(node)]
    raise ModelError(limits.not_supported(node.span, construct))
