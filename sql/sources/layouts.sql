-- One row per distinct schema among Parquet files, with a file that has it.
select min(file_name), any_value(columns)
from (
    select
        file_name,
        list(lower(name)) as columns,
        list_sort(list(concat_ws(' ', name, type, converted_type, logical_type, scale, precision))) as layout
    from parquet_schema({{ files | literal }})
    group by file_name
)
group by layout
