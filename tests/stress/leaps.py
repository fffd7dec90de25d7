"""Leaps where the plan would not choose them, by each method, and from poor guesses."""

import zlib
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from icthmc_dsl.engine.residual import leaps as engine
from icthmc_dsl.engine.residual import truncation
from icthmc_dsl.engine.residual.arnoldi import Guess
from icthmc_dsl.engine.residual.intervals import Intervals
from icthmc_dsl.plan import leaps as plan
from stress import rows

# With these forecasts, of a guess and of uniformisation, a method gets every gap.
FORECASTS = {"residual": (1.0, np.inf), "uniformisation": (9.0, 1.0), "relay": (1.0, 8.0)}


@contextmanager
def forced_leaps(method, patience=0.07):
    """Yields a list that says of each leap whether it was taken."""
    outcomes, take = [], engine.take

    def noting(*arguments):
        ends = take(*arguments)
        outcomes.append(ends is not None)
        return ends

    def seconds(_builder, _rate_sets, jumps):
        return np.full(len(jumps), patience), plan.Forecast(*np.zeros((2, len(jumps))), True)

    with (
        patch.multiple(
            plan, FEWEST_STATES=0, LEAST_SECONDS=0, _seconds=seconds, _most_stepping=lambda *_: patience
        ),
        patch.object(engine, "take", noting),
        patch.object(engine._Way, "_prefers_uniformisation", lambda _: method != "residual"),
        patch.object(Intervals, "forecast", lambda *_: plan.Forecast(*FORECASTS[method], True)),
        patch.multiple(truncation, MOST_KEPT=1, PATHS=1e-3),
    ):
        yield outcomes


@contextmanager
def poor_guesses():
    """A third of the pieces drift from their true start, by up to a tenth of their change."""
    piece = Guess.piece

    def drifting(*arguments):
        points, onward = piece(*arguments)
        random = np.random.default_rng(zlib.crc32(points.tobytes()))
        if random.random() < 1 / 3:
            part = random.choice([-1, 1]) * 10 ** random.uniform(-6, -1)
            points += np.outer(np.ptp(points, axis=1), np.linspace(0, part, points.shape[1]))
        return points, onward

    with patch.object(Guess, "piece", drifting):
        yield


@contextmanager
def leaps_for(seed):
    """With the only rows that a leap can cross. The seed's last two bits choose the kind of model."""
    method = ("residual", "uniformisation", "residual", "relay")[seed // 4 % 4]
    with (
        patch.object(rows, "DRAWN_KINDS", ("fixed", "intervals", "intervals")),
        poor_guesses(),
        forced_leaps(method) as outcomes,
    ):
        yield outcomes
