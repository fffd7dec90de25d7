"""Damaged input gets a message or an answer, never a traceback. tests/fuzz.py searches for longer."""

import random

import hostile
import hostile_studies
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def examples(count):
    return settings(
        max_examples=count, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
    )


@st.composite
def damaged(draw, texts, parts):
    choose = draw(st.randoms(use_true_random=True)).choice
    return hostile.damaged(choose(texts), choose, parts)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table.csv"


def test_the_undamaged_inputs_lint_clean(path):
    assert all(map(hostile.check_model, hostile.MODELS))
    assert all(hostile.check_table(table.encode(), path) for table in hostile.TABLES)


@examples(200)
@given(damaged(hostile.MODELS, hostile.WORDS))
def test_a_damaged_model_is_refused_or_runs(text):
    if model := hostile.check_model(text):
        hostile.check_run(model)


@examples(200)
@given(st.text() | st.lists(st.sampled_from(hostile.WORDS)).map(" ".join))
def test_any_text_can_be_linted_and_formatted(text):
    hostile.check_model("states a, b\n" + text)


@examples(200)
@given(
    damaged(hostile.TABLES, hostile.CELL_PARTS), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
)
def test_a_damaged_table_is_refused_or_runs(path, text, encoding):
    if model := hostile.check_table(text.encode(encoding, "replace"), path):
        hostile.check_run(model, path)


@examples(100)
@given(st.sampled_from([b"", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xff\xfe", b"time,"]), st.binary())
def test_any_bytes_can_be_read(path, opening, rest):
    hostile.check_table(opening + rest, path)


@pytest.mark.parametrize("target", hostile_studies.STUDIES)
def test_a_study_with_a_damaged_file_is_refused_or_runs(target, tmp_path):
    studies = hostile_studies.STUDIES[target]
    assert not any(hostile_studies.check(study, study.text, tmp_path) for study in studies)
    runs = 0
    for seed in range(20):
        choose = random.Random(seed).choice
        study = choose(studies)
        runs += not hostile_studies.check(study, study.damage(study.text, choose), tmp_path)
    assert runs >= 3  # else the damage tests little but the parser
