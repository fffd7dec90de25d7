"""Queries on a table that is read a batch of subjects at a time."""
