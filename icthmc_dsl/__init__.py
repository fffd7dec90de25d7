"""Guaranteed bounds for imprecise continuous-time hidden Markov chains."""
