"""The sweep for constant rates, on Taylor models (docs/method.md, "Constant rates").

Its kernels are entry points of their own, and are compiled only for a model that assumes constant rates.
"""
