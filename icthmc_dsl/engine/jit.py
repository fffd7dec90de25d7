"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic
from platformdirs import user_cache_path

from icthmc_dsl.engine.linking import Linked

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one entry of a table

# The kernels allocate nothing, so reference counts would be pure cost. There is no `fastmath`:
# the error bounds rely on IEEE arithmetic.
OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """A function that only other kernels call."""
    return cast(Function, Linked(function, {**OPTIONS, "forceinline": False}))  # or it is inherited


def inlined(function: Function) -> Function:
    """A kernel so short or so hot that passing its tables would outweigh its work."""
    return cast(Function, Linked(function, {**OPTIONS, "forceinline": True}))


def entry_point(function: Function) -> Any:
    """Compile a function that Python calls, and cache it if any folder is writable."""
    compiled = numba.njit(**OPTIONS)(function)
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(usual or user_cache_path("icthmc-dsl")) / _fingerprint())
    with suppress(RuntimeError):
        compiled.enable_caching()
    numba.config.CACHE_DIR = usual
    return compiled


def _fingerprint() -> str:
    """numba notices changes only in the entry point's own file."""
    engine = Path(__file__).parent
    sources = [*sorted(engine.rglob("*.py")), engine.parent / "plan" / "tape.py"]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]


@intrinsic
def call_back(_: Any, address: Any, first: Any, second: Any) -> Any:
    """Call `void (int64, int64)` at an address. Unlike a function argument, an address can be cached."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 2)
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])
        return context.get_dummy_value()

    return numba.void(numba.int64, numba.int64, numba.int64), generate
