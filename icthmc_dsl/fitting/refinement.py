"""Rates that follow time: a subject's pieces are halved until halving no longer changes its likelihood."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icthmc_dsl.fitting.share import Numeric, Pieces, Share
from icthmc_dsl.model.arrays import Bools, Floats

_MOST_ROUNDS = 40  # floats cannot place a piece much nearer to a pole
_MOST_RATES = 2_000_000  # pieces x edges: some hundred megabytes


class Refined(NamedTuple):
    pieces: Pieces
    log_likelihood: float  # with those halved once more
    error: float  # what that changed


def refined(share: Share, numbers: Floats, numeric: Numeric | None, stop: Bools, tolerance: float) -> Refined:
    """The tolerance is relative to each subject's log-likelihood, or to 1."""
    found = None
    for _ in range(_MOST_ROUNDS):
        pieces = share.pieces
        finer = replace(share, pieces=pieces.halved(np.ones(len(pieces.point), bool)))
        coarse, fine = (each.passed(numbers, numeric, stop, False).log_likelihoods for each in (share, finer))
        with np.errstate(invalid="ignore"):
            errors = np.abs(fine - coarse)
        if found and not np.isfinite(fine).all():  # rounding has put a node on a pole
            break
        found = Refined(pieces, float(fine.sum()), float(errors.sum()))
        subject = share.timeline.subject[pieces.point]
        is_open = (errors > tolerance * np.maximum(np.abs(fine), 1))[subject]
        if not is_open.any() or 2 * finer.rate_labels.size > _MOST_RATES:
            break
        # Beside a pole, one piece has nearly all the error, and halving the others would be in vain.
        halves = finer.integrals(numbers)
        roughness = np.abs(share.integrals(numbers) - halves[::2] - halves[1::2]).sum(axis=1)
        is_rough = roughness > np.maximum(errors[subject] / 100, tolerance / 10)
        has_rough = np.bincount(subject, is_rough, len(errors)) > 0
        share = replace(share, pieces=pieces.halved(is_open & (is_rough | ~has_rough[subject])))
    assert found is not None
    return found
