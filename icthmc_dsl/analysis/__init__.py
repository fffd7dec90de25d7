"""Syntax tree to model: names, constants, loops and linear forms."""
