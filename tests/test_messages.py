"""A snapshot for every code, in tests/messages/CODE.txt, and an entry for each in docs/lint.md.

A snapshot has sections that begin with `--- NAME`. Each is a file, except for `call`, a Python
expression that replaces the linting of `model.icm`, and `message`, the last. To add a code, write the
others; `UPDATE_SNAPSHOTS=1 pytest tests/test_messages.py` then fills in or renews every `message`.
"""

import ast
import os
import re
from pathlib import Path

import pytest
from scipy import sparse
from workbooks import workbook

import icthmc_dsl as icm
from icthmc_dsl.diagnostics import Span
from icthmc_dsl.diagnostics.catalogue import estimates, formatting, saved_fits
from icthmc_dsl.diagnostics.catalogue.warnings import SILENCEABLE, WAIVABLE
from icthmc_dsl.diagnostics.formats import as_text
from icthmc_dsl.linter import lint_file

ROOT = Path(__file__).parent.parent
SNAPSHOTS = sorted((ROOT / "tests" / "messages").glob("*.txt"))
MESSAGE = "--- message\n"
NAMES = {
    "icm": icm,
    "lint_file": lint_file,
    "Path": Path,
    "Span": Span,
    "sparse": sparse,
    "workbook": workbook,
    "estimates": estimates,
    "formatting": formatting,
    "saved_fits": saved_fits,
}


def codes(*makers):
    """The first argument of each call that makes a diagnostic."""
    trees = (ast.parse(path.read_text("utf-8")) for path in (ROOT / "icthmc_dsl").rglob("*.py"))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    firsts = (call.args[0] for call in calls if getattr(call.func, "id", "") in makers)
    return {first.value for first in firsts if isinstance(first, ast.Constant)}


def diagnostics_of(source):
    _, *parts = re.split(r"^--- (.+)\n", source, flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    call = sections.pop("call", "lint_file(Path('model.icm'))")
    for name, text in sections.items():
        Path(name).write_text(text, "utf-8")
    try:
        return eval(call, dict(NAMES))
    except icm.ModelError as error:
        return error.diagnostics


@pytest.mark.parametrize("snapshot", SNAPSHOTS, ids=lambda path: path.stem)
def test_the_message_is_as_recorded(snapshot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = snapshot.read_text("utf-8").partition(MESSAGE)[0]
    found = diagnostics_of(source)
    if found and found[-1].severity == "note":  # it sums up a long list
        found = found[-1:]
    assert {each.code for each in found} == {snapshot.stem}, as_text(found)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(source + MESSAGE + as_text(found), "utf-8")
    assert snapshot.read_text("utf-8") == source + MESSAGE + as_text(found)


def test_every_code_has_a_snapshot_and_an_entry_in_the_docs():
    every = codes("error", "warning", "in_row", "Diagnostic")
    assert {path.stem for path in SNAPSHOTS} == every
    documented = re.findall(
        r"^\| `([a-z][a-z0-9-]+)` \|", (ROOT / "docs/lint.md").read_text("utf-8"), re.MULTILINE
    )
    assert sorted(documented) == sorted(every)


def test_every_warning_can_be_silenced():
    assert codes("warning") == {*SILENCEABLE, "bad-allow"} - {*WAIVABLE}
    assert codes("error", "in_row") >= {*WAIVABLE}
