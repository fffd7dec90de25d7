"""Spans, the catalogue of messages, and their rendering."""
