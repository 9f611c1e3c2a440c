-- One row per row that counts in some of a source's files, or in a stretch of one, in their order.
with stored as not materialized (
    select *, {% if several %}file_index::integer{% else %}0::integer{% endif %} as "segmill file"
    from {{ files }}
    {% if rows is not none and by_offset %}
    limit {{ rows | length }} offset {{ rows.start }}
    {% elif rows is not none %}
    where file_row_number between {{ rows.start }} and {{ rows.stop - 1 }}
    {% endif %}
),

typed as not materialized (
    {% if types %}
    -- These files may lack a column, or hold it in another type than the source as a whole.
    select * replace ({% for column, type in types.items() %}{{ column | name }}::{{ type }} as {{ column | name }}, {% endfor %})
    from (
        (select {% for column in types %}null as {{ column | name }}, {% endfor %} where false)
        union all by name
        from stored
    )
    {% else %}
    from stored
    {% endif %}
)

from typed where {{ condition or "true" }}
