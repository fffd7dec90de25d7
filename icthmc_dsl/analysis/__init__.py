"""From text to a specification: names, constants, loops and checks.

analyse(text, file=, constants=, chain=) -> Specification, or raises ModelError.
examine(same arguments) -> Analysis, which never raises. It has `.diagnostics`, `.specification`
(raises ModelError if there are errors) and `.query(text) -> Query` for one more query.
Constants are numbers or the text of expressions.
"""
