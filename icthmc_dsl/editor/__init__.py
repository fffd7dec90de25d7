"""Support for editors. The language server needs pygls, and the lexer Pygments."""
