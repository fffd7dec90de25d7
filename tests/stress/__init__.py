"""Random awkward models, an independent solver, and the checks between it and the product."""
