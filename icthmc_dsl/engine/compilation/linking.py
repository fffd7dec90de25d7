"""Kernels that become machine code only once, as part of the entry point.

numba optimises and assembles every function with all that it calls, and again for each literal
argument. On a deep tree of small functions that triples the first run's wait.
"""

from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


class Linked(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = {**options, "nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=options, pipeline_class=_Unassembled)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template([types.unliteral(kind) for kind in args], kws)

    def add_overload(self, cres: Any) -> None:
        name = cres.fndesc.mangled_name
        self.targetctx.insert_user_function(name, cres.fndesc, [cres.library])
        self.overloads[tuple(cres.signature.args)] = cres._replace(entry_point=name)


class _Unassembled(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.flags.no_compile = True
        self.state.library = _UnlinkedLibrary(self.state.targetctx.codegen(), "kernel")


class _UnlinkedLibrary(JITCodeLibrary):
    """numba would copy into each kernel all that it calls. Here only an entry point's own callees do so."""

    def finalize(self) -> None:
        self._finalized = True
        self._own: Any = self._final_module
        self._reached: dict[Any, None] = {}  # in order, so that the machine code is always the same
        for callee in self._linking_libraries:
            self._reached |= {callee: None, **getattr(callee, "_reached", {})}

    def _get_module_for_linking(self) -> Any:
        self._final_module: Any = self._own.clone()
        # numba's own functions come last, since LLVM takes one only if it is already called.
        for each in sorted(self._reached, key=lambda each: not isinstance(each, _UnlinkedLibrary)):
            module = each._own if isinstance(each, _UnlinkedLibrary) else each._get_module_for_linking()
            self._final_module.link_in(module, preserve=True)
        return super()._get_module_for_linking()
