-- One row per source row that another row with its key outranks.
with repeated as (
    select {{ key | join(", ") }} from {{ relation }} where {{ has_key }} group by all having count(*) > 1
),

numbered as (
    select {{ columns | join(", ") }}, row_number() over () as "row number" from {{ relation }}
)

select
    *,
    hash({{ content | join(", ") }}) = first(hash({{ content | join(", ") }})) over latest_first as "is a repeat",
    not "is a repeat"
{% for column in version %}
        and {{ column }} is not distinct from first({{ column }}) over latest_first
{% endfor %}
        as "is a tie"
from numbered
semi join repeated using ({{ key | join(", ") }})
window latest_first as (
    partition by {{ key | join(", ") }}
    order by {% for column in version %}{{ column }} desc nulls last, {% endfor %}"row number" desc
)
qualify row_number() over latest_first > 1
