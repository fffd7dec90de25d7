"""Where the parser's tables and the compiled engine wait for the next run."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path | None:
    """None if the user has no folder of their own. Caches are pickles, so nobody else may supply them."""
    try:
        folder = user_cache_path("icthmc-dsl")
        if not folder.is_absolute():  # an unexpanded ~
            return None
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    is_shared = os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o002)
    return None if is_shared else folder
