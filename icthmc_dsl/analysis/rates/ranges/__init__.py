"""The range of a formula over its parameters, as formulas in its other variables.

`enclosing.py` gives each clause those as its ends. `parts.py` follows the formula's structure, `slopes.py`
takes over where a parameter occurs twice, and `vertices.py` where constraints join parameters.
"""
