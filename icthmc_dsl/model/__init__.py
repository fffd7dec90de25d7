"""The immutable chain, outputs and queries. Knows nothing of text."""
