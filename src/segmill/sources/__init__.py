"""Turns whatever a job reads into typed Parquet rows, with statistics for each day."""
