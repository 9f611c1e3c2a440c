-- One row per line, marked if it is the one on which its order's total counts: the first that no filter leaves out.
{% set its_order = "partition by " ~ roles.id ~ ", " ~ roles.order ~ ", " ~ amount %}
with numbered as (
    select *, row_number() over ({{ its_order }} order by {{ roles.time }}, "line number") as "place in order"
    from (select {{ columns | join(", ") }}, row_number() over () as "line number" from {{ relation }})
),

-- What only first lines ever state, such as a status, holds for the whole order.
filled as (
    select *
{% if filtered_by %}
    replace (
{% for column in filtered_by %}
        case
            when {{ roles.order }} is null or exists (
                from numbered where "place in order" > 1 and {{ roles.order }} is not null and {{ column }} is not null
            ) then {{ column }}
            else any_value({{ column }}) over ({{ its_order }})
        end as {{ column }},
{% endfor %}
    )
{% endif %}
    from numbered
)

select
    {{ columns | join(", ") }},
    {{ roles.order }} is null or row_number() over (
        {{ its_order }} order by ({{ left_out }}) is true, "place in order"
    ) = 1 as {{ flag | name }}
from filled
order by "line number"
