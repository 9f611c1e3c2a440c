-- One row per order line in some small files, or in some rows of a large one, in the files' order.
with stored as (
    select *{% if several %}, file_index::integer as "segmill part"{% endif +%}
    from {{ files }}
    {% if rows and by_offset %}
    limit {{ rows.stop - rows.start }} offset {{ rows.start }}
    {% elif rows %}
    where file_row_number between {{ rows.start }} and {{ rows.stop - 1 }}
    {% endif %}
),

typed as (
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

select
    {% if several %}
    "segmill part",
    {% endif %}
    {{ entity }} as "segmill entity",
    {{ day }} as "segmill day",
    {{ amount }} as "segmill amount",
    {% if order %}
    {{ order }} as "segmill order",
    {% endif %}
    {% if discounted %}
    {{ discounted }} as "segmill discounted",
    {% endif %}
from typed
where ({{ condition or "true" }})
{% if days %}
    and {{ day }} between {{ days[0] | literal }} and {{ days[1] | literal }}
{% endif %}
