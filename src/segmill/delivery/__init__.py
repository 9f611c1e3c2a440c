"""Segments where people use them: files, SQL, PostgreSQL, and one customer explained."""
