"""Reads text as numbers, dates and ids."""
