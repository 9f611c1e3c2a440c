-- One row per line, with the customer, time, order or status that only a line above it states.
with numbered as (
    select {{ columns | join(", ") }}, row_number() over () as "line number" from {{ relation }}
),

{% if blank %}
{% set is_blank = blank | join(" is null and ") ~ " is null" %}
-- A line in which these are blank continues the line above, unless it is the grand total.
marked as (
    select
        *,
        not ({{ is_blank }}) or (
            "line number" > greatest(2, count(*) over () - 6)
            and abs(2 * {{ amount }} - sum({{ amount }}) over (order by "line number")) <= 0.5
        ) is true as "stands alone"
    from numbered
),

continued as (
    select * exclude ("stands alone") replace (
{% for key in blank + (texts if blank | length > 1 else []) %}
        coalesce(
            {{ key }},
            last_value(case when "stands alone" then [{{ key }}] end ignore nulls) over (order by "line number")[1]
        ) as {{ key }},
{% endfor %}
    )
    from marked
)
{% else %}
continued as (from numbered)
{% endif %}

select * exclude ("line number")
{% if "order" in roles %}
replace (
{% for key in [roles.id, roles.time] + texts %}
    coalesce(
        {{ key }},
        case
            when {{ roles.order }} is not null and min({{ roles.id }}) over its_order is not distinct from max({{ roles.id }}) over its_order
                {{ "and (" ~ roles.time ~ " is null or " ~ amount ~ " is null)" if key in texts }}
            then min({{ key }}) over its_order
        end
    ) as {{ key }},
{% endfor %}
),
{{ roles.order }} is not null and count({{ amount }}) over its_order > 0 as {{ flag | name }}
{% endif %}
from continued
{% if "order" in roles %}
window its_order as (partition by {{ roles.order }})
{% endif %}
order by "line number"
