"""Turns whatever a job reads into typed Parquet rows."""
