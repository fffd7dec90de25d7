"""Constant rates: a search for members, and a proof over boxes of them (docs/method.md, "Constant rates").

Nothing is imported here, as the proof loads numba and scipy.
"""
