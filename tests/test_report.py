import csv
import io
import json
import math
from decimal import Decimal

import numpy as np

from icthmc_dsl.report.export import to_csv, to_json
from icthmc_dsl.report.table import to_table


def columns_of(lower, upper, subject=""):
    count = len(lower)
    return {
        "subject": np.full(count, subject, dtype=object),
        "query": np.full(count, "q", dtype=object),
        "lower": np.array(lower),
        "upper": np.array(upper),
        "error": np.full(count, 1e-9),
        "status": np.full(count, "ok", dtype=object),
    }


def test_the_printed_bounds_and_error_still_hold():
    random = np.random.default_rng(0)
    values = (random.normal(size=500) * 10.0 ** random.integers(-20, 20, 500)).tolist()
    lines = to_table(columns_of(values, values), 1e-6).splitlines()[1:]
    for value, line in zip(map(Decimal, values), lines, strict=True):
        lower, upper, error = map(Decimal, line.split()[1:4])
        assert lower <= value <= upper
        assert upper - lower <= abs(value) * Decimal("1e-6")
        assert max(value - lower, upper - value) + Decimal("1e-9") <= error


def test_infinite_and_absent_bounds():
    columns = columns_of([1 / 3, math.nan], [math.inf, math.nan])
    assert [(row["lower"], row["upper"]) for row in json.loads(to_json(columns))] == [
        (1 / 3, "inf"),
        (None, None),
    ]
    assert to_csv(columns).splitlines()[1:] == [",q,0.3333333333333333,inf,1e-09,ok", ",q,,,1e-09,ok"]
    assert to_table(columns, 1e-6).splitlines()[1].split()[1:3] == ["0.3333333", "inf"]


def test_ids_stay_text():
    for subject, written in [("=1+1", "'=1+1"), ("-5", "-5"), ('a, "b"', 'a, "b"')]:
        (row,) = csv.DictReader(io.StringIO(to_csv(columns_of([0.0], [1.0], subject))))
        assert row["subject"] == written
    assert "\x1b" not in to_table(columns_of([0.0], [1.0], "\x1b[2J"), 1e-6)
