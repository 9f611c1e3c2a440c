-- One row per column and way of writing a value, with two examples. A shape keeps what tells
-- formats apart: marks, lengths, leading zeros, and whether a number is too high for a month.
with cells as (
    select
        unnest(range({{ columns | length }})) as position,
        unnest([{% for column in columns %}trim({{ column | name }}::varchar), {% endfor %}]) as value
{% if limit %}
    from (
        from (select {{ columns | map("name") | join(", ") }} from {{ relation }} limit {{ limit }})
        using sample reservoir(10000 rows) repeatable (0)
    )
{% else %}
    from {{ relation }}
{% endif %}
),

shaped as (
    select
        position,
        value,
        regexp_replace(
            regexp_replace(left(value, 70), '\b(1[3-9]|[2-9][0-9])\b', '##', 'g'),
            '\B0|[1-9]', '9', 'g'
        ) as shape
    from cells
    where lower(value) not in {{ no_value | literal }}
)

select position, min(value), max(value), count(*) as n_rows
from shaped
group by position, shape
qualify row_number() over (partition by position order by n_rows desc, shape) <= 2000
order by position, n_rows desc, shape
