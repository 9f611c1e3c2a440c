-- One row per distinct schema among Parquet files, with the files that have it.
select list(file_name), md5(layout::varchar), any_value(columns), any_value(int96), any_value(wide_decimals)
from (
    select
        file_name,
        list(lower(name)) as columns,
        coalesce(list(name) filter (type = 'INT96'), []) as int96,
        coalesce(list(name) filter (precision > {{ most_digits }}), []) as wide_decimals,
        list_sort(list(concat_ws(' ', name, type, converted_type, logical_type, scale, precision))) as layout
    from parquet_schema({{ files | literal }})
    group by file_name
)
group by layout
