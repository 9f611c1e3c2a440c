-- One row per row of the wanted groups, written to a folder for each.
copy (
    select {{ columns | map("name") | join(", ") }}, {{ group_number }}
    from (
        select *{% if row_number %}, row_number() over () as {{ row_number | name }}{% endif %}

        from {{ relation }}
    ) as source
    join (
        values
        {% for value, number in numbers.items() %}
            ({{ value | literal }}::{{ by_type }}, {{ number }}){{ "," if not loop.last }}
        {% endfor %}
    ) as groups (segmill_value, {{ group_number }})
        on source.{{ by | name }} is not distinct from segmill_value
) to {{ folder | literal }} (
    format parquet, partition_by {{ group_number }}, row_group_size {{ row_group_rows }},
    compression uncompressed, dictionary_size_limit 4096, write_bloom_filter false
)
