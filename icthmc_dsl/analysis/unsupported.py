"""The parts of the language that the grammar reads and the rest of the pipeline cannot yet run."""

from typing import NoReturn

from icthmc_dsl.diagnostics import ModelError
from icthmc_dsl.diagnostics.catalogue import limits
from icthmc_dsl.syntax import expressions as ex
from icthmc_dsl.syntax import statements as st

STATEMENTS: dict[type, str] = {
    st.Assume: "`assume constant rates`",
}


def refuse(node: ex.Node) -> NoReturn:
    raise ModelError(limits.not_supported(node.span, STATEMENTS[type(node)]))
