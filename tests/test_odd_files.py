"""Files that were once misread, or refused for the wrong cause, and names that must stay text."""

import io
import json

import hostile_studies
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

import icthmc_dsl as icm

CHAIN = "states a, b\nrate a -> b = 1\ninitial a = 1\n"
MEASURED = CHAIN + "output y { else: Normal(1000, 300) }\nquery e = log_evidence(data)"


def save_workbook(path, rows):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    return path


def refusal(work):
    with pytest.raises(icm.ModelError) as caught:
        work()
    return [(each.code, each.line) for each in caught.value.diagnostics]


def test_among_decimal_commas_a_workbooks_text_may_group_thousands_but_its_numbers_do_not(tmp_path):
    def evidence(cell):
        path = save_workbook(tmp_path / "t.xlsx", [("time", "y"), (0, "980,5"), (1, cell)])
        return model.run(path)["e"].lower

    model = icm.compile(MEASURED)
    assert refusal(lambda: evidence("1.015")) == [("ambiguous-number", 3)]
    assert evidence(1.015) == model.run({"time": [0, 1], "y": [980.5, 1.015]})["e"].lower


def test_so_may_a_lookups(tmp_path):
    save_workbook(tmp_path / "t.xlsx", [("age", "cost"), (0, "980,5"), (1, "1.015")])
    (tmp_path / "m.icm").write_text(CHAIN + 'lookup cost "t.xlsx"\nrate b -> a = cost(1)')
    assert refusal(lambda: icm.load(tmp_path / "m.icm")) == [("ambiguous-number", 3)]


@pytest.mark.parametrize("name", ["Zoë", "É\N{EN DASH}7", "O\N{RIGHT SINGLE QUOTATION MARK}Neil"])
@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_a_file_of_two_encodings_does_not_split_a_subject(tmp_path, name, encodings):
    rows = [f"{name},{time},900\n".encode(encoding) for time, encoding in enumerate(encodings)]
    (tmp_path / "t.csv").write_bytes(b"subject,time,y\n" + b"".join(rows))
    assert refusal(lambda: icm.compile(MEASURED).run(tmp_path / "t.csv")) == [("similar-subjects", 3)]


@pytest.mark.parametrize("name", ["<r>a & b</r>", "=1|\\$<i>", "_x0041_", "{=1}"])
def test_a_subject_stays_text_in_a_workbook(name):
    results = icm.compile(MEASURED).run({"subject": [name], "time": [0], "y": [900]})
    book = CalamineWorkbook.from_filelike(io.BytesIO(results.to_xlsx()))
    assert book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1][0] == name


def test_a_negative_rate_is_called_so_under_a_spread():
    assert refusal(lambda: icm.compile(CHAIN + "rate b -> a = -1\nspread 10%")) == [("negative-rate", 4)]


def test_a_prism_command_outside_a_module_is_no_declaration(tmp_path):
    (tmp_path / "m.prism").write_text("ctmc\n[] true -> 1 : true;")
    with pytest.raises(icm.ModelError, match="does not begin a declaration"):
        icm.load(tmp_path / "m.prism")


def test_a_mistake_in_a_saved_fit_has_its_line(tmp_path):
    (tmp_path / "visits.csv").write_text(hostile_studies.VISITS)
    (tmp_path / "m.icm").write_text(hostile_studies.FITTED)
    model = icm.load(tmp_path / "m.icm")
    lines = json.dumps(json.loads(hostile_studies.SAVED_FIT), indent=1).split("\n")
    values = [at for at, line in enumerate(lines) if line.rstrip(",")[-1] not in "[]{}"]
    assert len(values) > 50
    for at in values:
        key, colon, _ = lines[at].rpartition(":")
        damaged = [*lines[:at], f"{key}{colon} null{',' * lines[at].endswith(',')}", *lines[at + 1 :]]
        (tmp_path / "fit.json").write_text("\n".join(damaged))
        assert refusal(lambda: model.load_fit(tmp_path / "fit.json")) == [("damaged-fit", at + 1)]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("place", "old", "new"),
    [
        (-1, "Normal(fit(1),", "Normal(fit(1e308),"),
        (-1, "Normal(fit(1),", "Normal(fit(1e90),"),
        (-1, "Normal(2, fit(1))", "Normal(2, fit(1e308))"),
        (-2, "y > 2 at", "y > 1e17 at"),
    ],
)
def test_an_absurd_number_gives_a_message_or_a_result_and_no_overflow(tmp_path, place, old, new):
    study = hostile_studies.STUDIES["queries"][place]
    assert old in study.text
    hostile_studies.check(study, study.text.replace(old, new), tmp_path)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("estimate", "variance"), [(1e-300, 0.01), (1e-290, 1e300), (5e-324, 1), (1e308, 1)])
def test_an_absurd_saved_estimate_is_refused_at_a_line(tmp_path, estimate, variance):
    (study,) = hostile_studies.STUDIES["fit"]
    content = json.loads(study.text)
    content["parameters"][4]["estimate"] = estimate
    content["covariance"][4][4] = variance
    assert hostile_studies.check(study, json.dumps(content), tmp_path)


def test_a_letter_that_is_not_utf8_has_its_line(tmp_path):
    (tmp_path / "m.prism").write_bytes(("ctmc\n" + "// a comment\n" * 2000 + "// Zoë").encode("cp1252"))
    assert refusal(lambda: icm.load(tmp_path / "m.prism")) == [("not-utf8", 2002)]
