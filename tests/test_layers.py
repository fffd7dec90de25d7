"""The folders form a pipeline, and each heavy library has one home."""

import ast
import gc
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import icthmc_dsl as icm

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "icthmc_dsl"
ORDER = (
    "grammar records diagnostics syntax polytope model data analysis simulation "
    "horizon plan linter engine fitting constant_rates report editor runner explanation api cli notebook"
)
HOMES = {
    "lark": "syntax",
    "cvxpy": "polytope",
    "sympy": "analysis",
    "numba": "engine",
    "matplotlib": "report",
}
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_each_folder_imports_only_from_those_before_it():
    rank = ORDER.split().index
    for path in MODULES:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for package, *rest in imports_of(path):
            assert HOMES.get(package, layer) == layer, f"{path} imports {package}"
            if package == "icthmc_dsl":
                assert rank(rest[0]) <= rank(layer), f"{path} imports {rest[0]}"


def test_every_folder_reaches_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {".".join(path.parent.relative_to(ROOT).parts) for path in MODULES} <= set(listed)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("cli", {"numpy", "lark"}), ("api", {"numba", "scipy", "sympy", "cvxpy", "pandas", "tqdm"})],
)
def test_heavy_libraries_load_on_need(module, unwanted):
    script = f"import sys, icthmc_dsl.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not unwanted & set(loaded.split())


@pytest.mark.parametrize(("arguments", "changes"), [("", True), ("sys.argv[1:]", False)])
def test_the_command_tunes_garbage_collection_only_in_its_own_process(arguments, changes):
    script = "import gc, sys; from icthmc_dsl.cli import main; old = gc.get_threshold(); "
    script += f"main({arguments}); print(gc.get_threshold() != old)"
    command = [sys.executable, "-c", script, "fmt", "--check", str(ROOT / "examples" / "pump.icm")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == f"{changes}\n"


@pytest.mark.parametrize("is_enabled", [True, False])
def test_compiling_leaves_garbage_collection_as_it_was(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        icm.compile("states a, b\nrate a -> b in [1, 2]")
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
