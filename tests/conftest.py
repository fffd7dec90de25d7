import math

import pytest

from icthmc_dsl.report import progress


@pytest.fixture(autouse=True)
def _no_line_for_slow_machines(monkeypatch):
    """What a test finds on standard error must not depend on how long it took."""
    monkeypatch.setattr(progress, "SECONDS_TO_LINE", math.inf)
