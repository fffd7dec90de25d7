"""A slice of the coverage study in stress/coverage.py."""

import pytest
from stress.coverage import DESIGNS, coverage


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_hold_the_truth_about_as_often_as_they_claim(design):
    found = coverage(design, range(30))
    intervals = found.drop(["bounds, steady", "bounds, drifting"])
    # Of 180 intervals about 9 should miss. None would if they were twice as wide, and 58 if half.
    assert 0.9 <= intervals.mean() <= 0.99
    assert intervals.min() >= 0.8
    assert found["bounds, steady"] >= found["risk"]
    assert found["bounds, drifting"] == 1
