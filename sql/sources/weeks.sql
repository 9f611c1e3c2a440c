-- One row per fetched row, in a folder for its week.
copy (
    select * replace (coalesce({{ week }}::varchar, 'None') as {{ week }}) from {{ relation }}
) to {{ folder | literal }} (
    format parquet, partition_by ({{ week }}), row_group_size 250000, dictionary_size_limit 0
)
