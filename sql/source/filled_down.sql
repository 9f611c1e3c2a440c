-- One row per line, with the customer, time and order that only its order's first line states.
{% set keys = [roles.id, roles.time] + ([roles.order] if "order" in roles else []) %}
with numbered as (
    select {{ columns | join(", ") }}, row_number() over () as "line number" from {{ relation }}
),

{% if by_position %}
-- A line with none of them continues the line above, unless it is the sum of all the others.
continued as (
    select * replace (
{% for key in keys %}
        if(
            {{ keys | join(" is null and ") }} is null
                and not ("line number" = count(*) over () and abs(2 * {{ amount }} - sum({{ amount }}) over ()) < 0.01),
            last_value(
                case when {{ keys | join(" is not null or ") }} is not null then [{{ key }}] end ignore nulls
            ) over (order by "line number")[1],
            {{ key }}
        ) as {{ key }},
{% endfor %}
    )
    from numbered
)
{% else %}
continued as (from numbered)
{% endif %}

select * exclude ("line number")
{% if "order" in roles %}
replace (
{% for key in keys[:2] %}
    coalesce(
        {{ key }},
        case
            when {{ roles.order }} is not null and min({{ roles.id }}) over its_order is not distinct from max({{ roles.id }}) over its_order
            then min({{ key }}) over its_order
        end
    ) as {{ key }},
{% endfor %}
)
{% endif %}
from continued
{% if "order" in roles %}
window its_order as (partition by {{ roles.order }})
{% endif %}
order by "line number"
