"""The icm command."""
