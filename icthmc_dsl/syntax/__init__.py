"""From text to a syntax tree."""

from icthmc_dsl.syntax.parser import Document, parse, parse_expression, parse_request

__all__ = ["Document", "parse", "parse_expression", "parse_request"]
