"""Writes a first job file from a look at the source."""
