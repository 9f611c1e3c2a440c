-- One row per member of a list, numbered in the order in which its control group is drawn.
-- Without a forecast, each customer's rate in the window stands in for it.
select
    {{ campaign | literal }} as campaign,
    as_of as listed_on,
    entity_id,
    segment_id,
    segment_name,
    {% if has_forecast %}
    expected_spend::double as expected_spend,
    purchase_probability::double as purchase_probability,
    {% elif has_orders %}
    spend * {{ scale }}::double as expected_spend,
    1 - exp(-orders * {{ scale }}::double) as purchase_probability,
    {% else %}
    null::double as expected_spend,
    null::double as purchase_probability,
    {% endif %}
    row_number() over (
        order by segment_id, {{ "expected_spend," if has_forecast else "spend," if has_orders }} hash(entity_id), entity_id
    ) - 1 as position,
    {{ "coalesce(avg_order_value, avg(avg_order_value) over (), 0)" if has_orders else "0" }}::double as order_value
from ({{ listing }})
order by position
