"""What every layer uses: DuckDB, files and buckets, PostgreSQL, threads and compiling."""
