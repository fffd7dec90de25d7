"""The compiled kernels: step, sweep and root search."""
