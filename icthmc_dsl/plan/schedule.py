"""The order of the jobs, the runs of them that share work, and the size of that work."""

import numpy as np

from icthmc_dsl.model.arrays import Bools, Floats, Ints, ranges
from icthmc_dsl.plan.rate_sets import join
from icthmc_dsl.plan.tape import (
    BOXES,
    EVIDENCE,
    EXPECTATION,
    JOB,
    MOST_COUNTED_JUMPS,
    UNKNOWN_PAST,
    Table,
)

RUN_LENGTH = 256  # jobs in a run, where a longer one would save nothing
SUBJECT_RUNS = 4  # of smoothing or of the evidence, since each goes through the subject's observations again
SMOOTHING, FORECAST, FILTER, EVIDENCE_TRACE = range(4)  # the styles of run
# Tightening a subject's boxes takes two sweeps for each state, and repays that by ending later sweeps early.
FEWEST_ROWS_TO_BOX = 32  # a shorter sweep has little to save
MOST_STATES_TO_BOX = 64
JOBS_PER_STATE = 4  # twice the sweeps that tightening takes
ROWS_PER_JOB = 200  # with fewer jobs, their sweeps would not cover the rows that tightening does


def add_boxes(jobs: Table, stages: Table, boxes: Floats, initial_sets: int) -> tuple[Table, Floats]:
    """Jobs that tighten the boxes of the tracks with many queries, and boxes of their own for those."""
    tracks, boxes = _add_plain_boxes(jobs, stages, boxes, initial_sets)
    if not np.count_nonzero(jobs["boxed"]):
        return tracks, boxes
    wide_tracks, boxes = _add_wide_boxes(jobs.compress(jobs["boxed"] > 0), stages, boxes)
    return join([tracks, wide_tracks]), boxes


def _repays(counts: Ints, rows: Ints, states: Ints | int) -> Bools:
    return (counts >= np.maximum(JOBS_PER_STATE * states, rows / ROWS_PER_JOB)) & (
        states <= MOST_STATES_TO_BOX
    )


def _add_wide_boxes(jobs: Table, stages: Table, boxes: Floats) -> tuple[Table, Floats]:
    """For shared stages on a chain with a memory. At first each memory has the model's possible states."""
    jobs = np.take(jobs, np.argsort(-jobs["boxed"], kind="stable"))
    firsts, longest, counts = np.unique(
        jobs["earlier_end"] - jobs["boxed"], return_index=True, return_counts=True
    )
    tracks = np.zeros(len(firsts), JOB)
    for name in ("origin", "initial_rate_set", "first", "past", "earlier", "earlier_end", "boxed", "width"):
        tracks[name] = jobs[name][longest]
    tracks["kind"] = BOXES
    tracks["fresh"] = True
    tracks["end"] = tracks["past"]
    boxed = ranges(firsts, tracks["boxed"])
    memories = np.repeat(tracks["width"] // boxes.shape[1], tracks["boxed"])
    own_boxes = boxes[stages["box"][boxed].repeat(memories)]
    stages["box"][boxed] = len(boxes) + memories.cumsum() - memories
    is_tightened = _repays(counts, tracks["boxed"], tracks["width"]) & (tracks["origin"] != UNKNOWN_PAST)
    return tracks[is_tightened], np.concatenate([boxes, own_boxes])


def _add_plain_boxes(jobs: Table, stages: Table, boxes: Floats, initial_sets: int) -> tuple[Table, Floats]:
    states = boxes.shape[1]
    if states > MOST_STATES_TO_BOX or len(jobs) < JOBS_PER_STATE * states:
        return jobs[:0], boxes
    sweeping = (jobs["kind"] == EXPECTATION) | (jobs["is_in_trace"] != 0)
    sweeping &= jobs["past"] - jobs["first"] >= FEWEST_ROWS_TO_BOX
    sweeping &= (jobs["origin"] != UNKNOWN_PAST) & (jobs["initial_rate_set"] < initial_sets)
    if np.count_nonzero(sweeping) < JOBS_PER_STATE * states:
        return jobs[:0], boxes
    firsts, example, track, counts = np.unique(jobs["first"][sweeping], True, True, True)
    tracks = np.zeros(len(firsts), JOB)
    ends = firsts.copy()
    np.maximum.at(ends, track, jobs["past"][sweeping])
    tracks["kind"] = BOXES
    tracks["fresh"] = True
    tracks["origin"] = jobs["origin"][sweeping][example]
    tracks["initial_rate_set"] = jobs["initial_rate_set"][sweeping][example]
    tracks["first"], tracks["end"] = firsts, ends
    tracks = tracks[_repays(counts, ends - firsts, states)]
    boxed = ranges(tracks["first"], tracks["end"] - tracks["first"])
    own_boxes = boxes[stages["box"][boxed]]
    stages["box"][boxed] = len(boxes) + np.arange(len(boxed))
    return tracks, np.concatenate([boxes, own_boxes])


def arrange(jobs: Table, subject: Ints, stages: Table) -> tuple[Table, Ints]:
    """The jobs with their runs marked, and where each came from.

    Smoothing goes from late to early, so that each job carries on the last one's evidence. Forecasts
    of one payoff go from near to far, and the evidence from early to late, for the same reason.
    """
    if len(jobs) <= 1:
        jobs["fresh"] = True
        return jobs, np.arange(len(jobs))
    is_smoothed, is_ahead = jobs["future"] < jobs["end"], jobs["ahead"] < jobs["ahead_end"]
    style = np.where(is_smoothed, SMOOTHING, np.where(is_ahead, FORECAST, FILTER))
    group = np.where(is_smoothed, jobs["end"], jobs["payoff"] * is_ahead)
    distance = -jobs["future"] * is_smoothed.astype(np.float64)
    distance[is_ahead] = stages["duration"][jobs["ahead_end"][is_ahead] - 1]
    is_long = (jobs["kind"] == EVIDENCE) & (jobs["end"] - jobs["first"] >= FEWEST_ROWS_TO_BOX)
    style[is_long] = EVIDENCE_TRACE
    group[is_long] = jobs["origin"][is_long]
    distance[is_long] = jobs["end"][is_long]
    order = np.lexsort((distance, group, style, subject))
    keys = np.array([subject[order], style[order], group[order]])
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    sizes = np.diff(starts, append=len(jobs))
    styles = keys[1, starts]
    jobs = np.take(jobs, order)
    jobs["is_in_trace"] = np.repeat((styles == EVIDENCE_TRACE) & (sizes > 1), sizes)
    is_costly_to_start = (styles == SMOOTHING) | (styles == EVIDENCE_TRACE)
    lengths = np.maximum(RUN_LENGTH, np.where(is_costly_to_start, -(-sizes // SUBJECT_RUNS), 0))
    lengths = np.where((styles == FORECAST) & (jobs["first"][starts] == jobs["end"][starts]), sizes, lengths)
    jobs["fresh"] = (np.arange(len(jobs)) - np.repeat(starts, sizes)) % np.repeat(lengths, sizes) == 0
    return jobs, order


def measure(boxes: Table, jobs: Table, stages: Table, speeds: Floats) -> Table:
    """All jobs, with the jumps and gaps that their errors add up over."""
    jobs = join([boxes, jobs])
    with np.errstate(over="ignore"):
        # Whole numbers keep one subject's count from depending on the others'.
        each = np.minimum(speeds[stages["rate_set"]] * stages["duration"], MOST_COUNTED_JUMPS) + 1
    total = np.zeros(len(each) + 1, np.int64)
    np.ceil(4 * each).cumsum(dtype=np.int64, out=total[1:])
    jobs["jumps"] = jobs["gaps"] = 1
    jumps, gaps = jobs["jumps"], jobs["gaps"]
    for first, end in (("first", "end"), ("ahead", "ahead_end"), ("earlier", "earlier_end")):
        firsts, ends = jobs[first], jobs[end]
        if np.count_nonzero(ends):
            jumps += (total[ends] - total[firsts]) / 4
            gaps += ends - firsts
    if len(jobs) > 1:
        # A run's jobs carry on from each other, so its longest sets the accuracy.
        starts = np.flatnonzero(jobs["fresh"])
        longest = np.repeat(np.maximum.reduceat(jumps, starts), np.diff(starts, append=len(jobs)))
        jobs["jumps"] = np.where(jobs["ahead"] < jobs["ahead_end"], longest, jumps)
    return jobs
