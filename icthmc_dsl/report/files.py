"""Writing a file so that nobody ever finds half of it."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: str | bytes | Iterator[str]) -> None:
    """Text is written as UTF-8. An existing file keeps its mode, and a link its target. Raises OSError."""
    pieces = [content] if isinstance(content, str | bytes) else content
    data = (piece.encode() if isinstance(piece, str) else piece for piece in pieces)
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
        with open(path, "wb") as file:
            file.writelines(data)
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".icm-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            _inherit(target, draft)
            file.writelines(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as failure:
        raise OSError(failure.errno, failure.strerror, os.fspath(path)) from None  # not the draft's name
    finally:
        with suppress(OSError):
            draft.unlink()


def can_write(path: Path) -> bool:
    """Whether permissions allow `write_atomically`, which needs the folder as well as the file."""
    if os.path.exists(path) and not os.path.isfile(path):
        return not os.path.isdir(path) and os.access(path, os.W_OK)
    target = Path(os.path.realpath(path))
    return os.access(target.parent, os.W_OK) and (not os.path.exists(target) or os.access(target, os.W_OK))


def _inherit(target: Path, draft: Path) -> None:
    try:
        old = target.stat()
    except FileNotFoundError:
        return
    if not os.access(target, os.W_OK):  # renaming would get round the protection
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    if hasattr(os, "chown"):
        with suppress(PermissionError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    shutil.copymode(target, draft)
