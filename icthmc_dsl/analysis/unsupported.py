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
    qu.ReadAt: "the probability of a reading",
}


def refuse(node: ex.Node) -> NoReturn:
    construct = f"`{node.name.text}`" if isinstance(node, ex.Call) else _CONSTRUCTS[type(node)]
    raise ModelError(limits.not_supported(node.span, construct))
