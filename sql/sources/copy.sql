-- One row per row of the query, in its order, written to a file that lasts for one run.
copy ({{ query }}) to {{ file | literal }} (
    format parquet,
    row_group_size {{ group_rows }},
    -- Building dictionaries costs more time than a short-lived file repays.
    dictionary_size_limit 0
)
