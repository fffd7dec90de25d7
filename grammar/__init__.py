"""The grammar of .icm files, shipped as package data."""
