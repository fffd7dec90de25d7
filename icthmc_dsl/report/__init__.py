"""Results, and their forms on paper."""
