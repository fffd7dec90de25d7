"""Gives the uncertain numbers their coordinates, and writes each number as a formula of those."""
