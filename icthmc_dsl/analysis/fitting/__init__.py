"""Models with `fit(x)`. Their statements are marked once, and analysed again for each use."""
