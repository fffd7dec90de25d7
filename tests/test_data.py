import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from icthmc_dsl.analysis import analyse
from icthmc_dsl.data import gather
from icthmc_dsl.diagnostics import ModelError

MODEL = """states ok, None
rate ok -> None = 1
output y {
  ok: Normal(0, 1)
  None: Normal(3, 1)
}
"""
GRADED = """states ok, bad
output grade {
  ok: Categorical(1: 0.7, 2: 0.2, high: 0.1)
  bad: Categorical(2: 0.4, high: 0.6)
}
"""
CLEAN = "subject,time,y,state\n007,0,0.5,\n007,1,NA,None\n7,2,3,\n"


def density(y):
    return np.array([-((y - mean) ** 2) / 2 - math.log(2 * math.pi) / 2 for mean in (0, 3)])


@pytest.fixture
def read(tmp_path):
    def observations(table, model=MODEL):
        if isinstance(table, str | bytes):
            (tmp_path / "t.csv").write_bytes(table.encode() if isinstance(table, str) else table)
            table = tmp_path / "t.csv"
        return gather(analyse(model, file="m.icm", constants={}), table)

    return observations


@pytest.mark.parametrize(
    "table",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        "Time\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("subject,time,y", "Subject,TIME,Y"),
        'subject,time,y,state,note\n007,0,0.5,,"two\nlines"\n7,2,3,,\n007,1,,None,"a, b"\n',
        {
            "subject": ["007", "007", 7],
            "time": [0, "1", 2.0],
            "y": [0.5, None, 3],
            "state": ["", "None", math.nan],
        },
        pd.DataFrame(
            {
                "subject": ["007", "007", "7"],
                "time": range(3),
                "y": [0.5, None, 3],
                "state": [None, "None", None],
            }
        ).convert_dtypes(),
    ],
)
def test_every_form_of_a_table_gives_the_same_cohort(read, table):
    cohort = read(table).cohort
    assert cohort.subjects == ("007", "7")
    assert cohort.offsets.tolist() == [0, 2, 3]
    assert cohort.times.tolist() == [0, 1, 2]
    assert_allclose(cohort.log_likelihood, [density(0.5), [-math.inf, 0], density(3)])


def test_rows_and_observe_lines_at_one_time_multiply_for_each_subject(read):
    model = MODEL + "start first\nobserve y = 2 at 5\nobserve y = 1 at 3"
    cohort = read("subject,time,y\na,3,0\nb,4,0\na,3,0.5\n", model).cohort
    assert cohort.times.tolist() == [3, 5, 3, 4, 5]
    assert cohort.starts.tolist() == [3, 3]
    expected = [density(0) + density(0.5) + density(1), density(2), density(1), density(0), density(2)]
    assert_allclose(cohort.log_likelihood, expected)


def test_without_a_table_there_is_one_subject(read):
    cohort = read(None, MODEL + "start first").cohort
    assert (cohort.subjects, cohort.offsets.tolist(), cohort.starts.tolist()) == (("",), [0, 0], [0])
    assert cohort.log_likelihood.shape == (0, 2)


def test_cells_hold_labels_ranges_and_sets(read):
    cohort = read('time,grade\n0,1.0\n1,high\n2,"{1, high}"\n3,<2\n4,<=2\n5,"[2, 3]"\n', GRADED).cohort
    expected = [[0.7, 0], [0.1, 0.6], [0.8, 0.6], [0.7, 0], [0.9, 0.4], [0.2, 0.4]]
    assert_allclose(np.exp(cohort.log_likelihood), expected)


def test_states_with_indices_in_a_set(read):
    cohort = read('time,state\n0,"{g[0,1], g[1, 0]}"\n', "states g[i, j] for i in 0..1, j in 0..1").cohort
    assert_array_equal(np.exp(cohort.log_likelihood), [[0, 1, 1, 0]])


def test_a_mapped_column_is_not_read_under_its_own_name(read):
    cohort = read("id,years,state\n1,0,2\n", GRADED + "columns subject: id, time: years, grade: state").cohort
    assert_allclose(np.exp(cohort.log_likelihood), [[0.2, 0.4]])


def test_numeric_ids_and_masked_readings(read):
    y = np.ma.array([0.5, 9.0], mask=[False, True])
    cohort = read({"subject": np.array([7.0, 8.0]), "time": [0, 1], "y": y}).cohort
    assert cohort.subjects == ("7", "8")
    assert_allclose(cohort.log_likelihood, [density(0.5), [0, 0]])


def test_a_row_remembers_its_line_past_blank_lines_and_other_subjects(read):
    rows = "".join(f"{subject},{time},0\n\n" for time in range(400) for subject in "ab")
    place = read("subject,time,y\n" + rows).place(400 + 300)
    assert (place.span.line, place.subject) == (2 + 4 * 300 + 2, "b")


@pytest.mark.parametrize(
    ("table", "code", "line", "words"),
    [
        ("subject,time,y\na,2,0\nb,0,0\na,1,0\n", "time-goes-backwards", 4, "subject `a`.*line 2"),
        ("subject,time,y\na,0,0\na,1,O.5\n", "unreadable-cell", 3, "subject `a`.*`O.5`"),
        ("time,y\n0,1.2.3\n1,1\n", "unreadable-cell", 2, "1.2.3"),
        ("time,y\n0,1e999\n", "unreadable-cell", 2, "1e999"),
        ("time,y\n0,1_0\n", "unreadable-cell", 2, "1_0"),
        ("time,y\n0,9.99e37\n", "reading-too-far", 2, "missing"),
        ('time,y\n0,"[3, 2]"\n', "empty-range", 2, "smaller"),
        ("time,y,state\n0,0,Okk\n", "unknown-value", 2, "did you mean `ok`"),
        ("time,y\nNA,1\n", "missing-time", 2, "missing"),
        ("time,y\n2024-13-41,1\n", "unreadable-time", 2, "dates"),
        ("time,y\n-1,1\n", "row-before-start", 2, "start first"),
        ("subject,time,y\n,0,1\n", "missing-subject", 2, "no subject"),
        ("subject,time,y\na,0,1,5\n", "row-length", 2, "subject `a`.*4 cells"),
        ("time,y,note\n0,1,5,\n", "row-length", 2, "decimal points"),
        ("subject,time,y\na,0\n", "row-length", 2, "2 cells"),
        ('time,y,note\n0,1,"5 inch\n1,2,\n', "malformed-table", 2, "quote"),
        ("time,z\n0,1\n", "missing-column", 1, "`y`"),
        ("time,y,y\n0,1,2\n", "repeated-column", 1, "`y`"),
        ("time;y\n0,5;1.234\n", "ambiguous-number", 2, "thousands"),
        ("time\ty\n0\t1,234\n", "ambiguous-number", 2, "thousands"),
        (b"PK\x03\x04 cut short", "unreadable-workbook", 0, "workbook"),
        (b"subject,time,y\nZo\x81,0,1\n", "unknown-encoding", 0, "UTF-8"),
        ("time,y\n", "empty-table", 1, "no rows"),
        ("", "empty-table", 0, "no rows"),
        ("time,y\n0,1\n".encode("utf-16-le"), "unknown-encoding", 0, "UTF-8"),
        ({"time": [0, 1], "y": [1]}, "column-shape", 0, "`y`"),
        ({"time": [0, 1], "y": [1, math.inf]}, "unreadable-cell", 2, "inf"),
    ],
)
def test_mistakes_name_their_line_and_cause(read, table, code, line, words):
    with pytest.raises(ModelError, match=words) as caught:
        read(table)
    assert [(d.code, d.line) for d in caught.value.diagnostics] == [(code, line)]


def test_an_unknown_label_is_a_mistake_and_repeats_are_counted(read):
    with pytest.raises(ModelError, match=r"(?s)`1`, `2` or `high`.*7 more rows"):
        read("time,grade\n" + "0,3\n" * 10, GRADED)
