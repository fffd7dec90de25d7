"""The compiled engine on disk. A cache that is stale, damaged or unwritable costs time and nothing else."""

import hashlib
import pickle
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps

from icthmc_dsl.syntax.cache_folder import cache_folder, cache_folder_in

# These folders' kernels call no others, so each has its own cache. The files are the tables that it reads.
_APART = {"polynomial": ["plan/tape.py", "plan/members/tape.py"], "likelihood": []}


def keep_on_disk(dispatcher: Any) -> None:
    usual = numba.config.CACHE_DIR
    if not (folder := _folder(usual, _group(Path(dispatcher.py_func.__code__.co_filename).parent.name))):
        return
    numba.config.CACHE_DIR = str(folder)
    with suppress(RuntimeError):  # no folder is writable
        kept = _ForgivingCache(dispatcher.py_func)
        if Path(kept.cache_path).is_relative_to(folder):  # numba's fallbacks lack the fingerprint
            dispatcher._cache = kept
    numba.config.CACHE_DIR = usual


def _group(folder: str) -> str:
    return folder if folder in _APART else ""


def _folder(chosen: str, group: str) -> Path | None:
    """Under NUMBA_CACHE_DIR if that is set and safe, else in the user's cache folder."""
    name = _fingerprint(group)
    if chosen and (folder := cache_folder_in(Path(chosen), name)):
        return folder
    return own / name if (own := cache_folder()) else None


@cache
def _fingerprint(group: str) -> str:
    """numba watches only the entry point's own file, and reuses file names across versions and processors."""
    package = Path(__file__).parents[2]
    kernels = sorted(package.glob("engine/**/*.py"))
    sources = [path for path in kernels if _group(path.parent.name) == group]
    sources += sorted(package.glob("engine/compilation/*.py"))
    sources += [package / name for name in _APART.get(group, ["plan/tape.py"])]
    target = f"{numba.__version__} {get_host_cpu_name()}".encode()
    return hashlib.sha256(target + b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]


class _Checksummed(CompileResultCacheImpl):
    """numba would run damaged machine code. At level 0, zlib only adds a checksum."""

    def reduce(self, cres: Any) -> bytes:
        return zlib.compress(dumps(super().reduce(cres)), level=0)

    def rebuild(self, target_context: Any, payload: bytes) -> Any:
        return super().rebuild(target_context, pickle.loads(zlib.decompress(payload)))


class _ForgivingCache(FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import all that it can compile, scipy included, which took a fifth of a run."""
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, perhaps with a damaged index on it
            super().save_overload(sig, data)
