"""The snippets of the README and the docs run, and what the pages point to exists."""

import ast
import re
import shlex
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from test_layers import MODULES, ORDER

import icthmc_dsl as icm
from icthmc_dsl.cli import main

ROOT = Path(__file__).parent.parent
TUTORIAL = ROOT / "docs/tutorial.md"
STUDIES = set(ROOT.glob("docs/*_study.md"))  # each has a test of its own
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {TUTORIAL} - STUDIES)]
EVERY_PAGE = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# On the other pages, dotted names are the Python interface's, and their snippets run.
PAGES_ON_THE_SOURCE = ["CONTRIBUTING.md", "docs/architecture.md", "docs/method.md", "docs/testing.md"]
# What the fragments of a page take for granted. A fragment that has its own states needs none of it.
SETTINGS = {
    "data.md": "states well, ill\nrate well -> ill = 0.1\noutput marker { else: Normal(1, 1) }\n",
    "covariates.md": "states well, ill\n",
    "time.md": "states well, ill, dead\ninitial well = 1\n",
    "dates.md": "states ok, failed\nrate ok -> failed = 0.001\n",
    "lint.md": "states a\n",
}


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```({language})\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def models_of(page):
    """A snippet with a first `states` line begins a model, and others add to it or to the page's setting."""
    text = ""
    for _, snippet in blocks(page, "icm"):
        if re.search(r"^states (?!.*\[)", snippet, re.MULTILINE):
            text = snippet
        elif page.name in SETTINGS:
            setting = SETTINGS[page.name]
            text = (setting.partition("output")[0] if "output marker" in snippet else setting) + snippet
        else:
            text += snippet
        yield text


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "icm")], ids=lambda page: page.stem)
def test_model_snippets_run(page):
    for text in models_of(page):
        model = icm.compile(text)
        if not re.search(r"^(data|covariate) ", text, re.MULTILINE):  # those need the reader's own table
            assert set(model.run().columns["status"]) <= {"ok"}, text


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda page: page.stem)
def test_python_snippets_run(page):
    shutil.copytree(ROOT / "examples", "examples")
    exec("\n".join(snippet for _, snippet in blocks(page, "python")), {})


def test_the_readme_shows_what_its_model_prints(capsys):
    (_, model), (_, shown) = blocks(ROOT / "README.md", "icm|text")
    Path("model.icm").write_text(model, "utf-8")
    assert main(["run", "model.icm"]) == 0
    assert_same_table(shown, capsys.readouterr().out)


@pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: page.stem)
def test_named_source_files_exist(page):
    text = page.read_text("utf-8")
    for path in re.findall(r"`(\w+/[\w/]*(?:\.py|\.lark|/))`", text):
        assert (ROOT / path).exists() or (ROOT / "icthmc_dsl" / path).exists(), path
    for name in re.findall(r"`(\w+\.py)`", text):
        assert any(ROOT.glob(f"icthmc_dsl/**/{name}")) or any(ROOT.glob(f"tests/**/{name}")), name


@cache
def definitions():
    """The full dotted name of each function, class, method and constant."""

    def within(prefix, body):
        for node in body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                yield f"{prefix}.{node.name}"
            if isinstance(node, ast.ClassDef):
                yield from within(f"{prefix}.{node.name}", node.body)
            if isinstance(node, ast.Assign | ast.AnnAssign):
                names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
                yield from (f"{prefix}.{name.id}" for name in names if isinstance(name.ctx, ast.Store))

    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in MODULES}
    return [name for key, path in modules.items() for name in within(key, ast.parse(path.read_bytes()).body)]


@pytest.mark.parametrize("page", PAGES_ON_THE_SOURCE)
def test_named_functions_exist(page):
    cited = set(re.findall(r"`([A-Za-z_]\w*(?:\.\w+)+)(?:\(\))?`", (ROOT / page).read_text("utf-8")))
    cited = {name for name in cited if not re.search(r"\.(py|md|toml)$|^(results|model|icm)\.", name)}
    assert not {name for name in cited if not any(each.endswith(f".{name}") for each in definitions())}


def test_the_architecture_lists_the_folders_in_their_order():
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE)
    assert re.findall(r"`(\w+)", " ".join(cells)) == ORDER.split()


def test_the_architecture_shows_every_folder():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    folders = {path.parent.name for path in (ROOT / "icthmc_dsl").glob("*/**/__init__.py")}
    assert not {name for name in folders if f"{name}/" not in text}


def test_the_tutorial_works_as_written_and_shows_what_it_says(capsys):
    variables, printed = {}, ""
    for language, text in blocks(TUTORIAL):
        if language in ("icm", "csv"):
            with open("pump.icm" if language == "icm" else "readings.csv", "a") as file:
                file.write(text)
        elif language == "sh":
            assert not any(main(shlex.split(line)[1:]) for line in text.splitlines())
            printed = capsys.readouterr().out
        elif language == "python":
            exec(text, variables)
        else:
            assert_same_table(text, printed)
    assert "day 9: the risk" in capsys.readouterr().out
    assert Path("bounds.png").stat().st_size and Path("bounds.csv").stat().st_size


def assert_same_table(shown, printed):
    """The last digits may differ by the tolerance."""
    decimal = re.compile(r"\d\.\d+(?:e-\d+)?|\de-\d+")
    assert decimal.sub("#", shown).split() == decimal.sub("#", printed).split()
    assert np.allclose(*(np.array(decimal.findall(text), float) for text in (shown, printed)), 0, 2e-6)
