"""Models and tables as a hurried clinician writes them: each gets the answer that was meant, or stops."""

import math

import pytest

import icthmc_dsl as icm

CHAIN = """states well, ill, dead
initial observed
exact dead
rate well -> ill = 0.1
rate ill -> dead = 0.25
"""
VISITS = {
    "subject": [1, 1, 1, 2, 2],
    "time": [0, 2, 5, 0, 3],
    "state": ["well", "well", "ill", "ill", "dead"],
}
FROM_WELL = 1 / 0.1 + 1 / 0.25
FROM_ILL = 1 / 0.25


def values(question, model=CHAIN, table=VISITS):
    return list(icm.compile(f"{model}query q = {question}").run(table).columns["lower"])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("E(time until dead)", [FROM_ILL, 0]),
        ("E(time until dead | from well)", [FROM_WELL, FROM_WELL]),
        ("E(time until dead | no data)", [FROM_WELL, FROM_ILL]),
        ("E(time in ill until dead | from well)", [FROM_ILL, FROM_ILL]),
        ("quantile(time until dead, 0.5 | from ill)", [math.log(2) / 0.25] * 2),
        ("E(time until dead | data until 99)", [FROM_ILL, 0]),
        (
            "E(time until dead | data until t) for t in observations",
            [FROM_WELL, FROM_WELL, FROM_ILL, FROM_ILL, 0],
        ),
        ("E(time until dead after last | from ill)", [FROM_ILL * math.exp(-0.25 * t) for t in (5, 3)]),
    ],
)
def test_a_wait_begins_where_the_data_that_it_uses_end(question, expected):
    assert values(question) == pytest.approx(expected, rel=1e-4)
