"""Exit statuses. Wrong usage is argparse's 2."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    ERRORS = 1
    # Done, but with skipped properties, impossible rows, loose ones where rates may vary, or a doubtful fit.
    SHORTFALL = 3
    INTERRUPTED = 130  # these two are what shells report for the signals
    CLOSED_PIPE = 141
