"""All that can be said of a model without running it. Each rule finds; the catalogue words."""

from icthmc_dsl.linter.passes import lint_file, lint_text

__all__ = ["lint_file", "lint_text"]
