-- One row per customer with a line on or before the night.
with customers as (
    {% include "orders/customer_totals.sql" %}

    {% if fixed_totals %}
    union all by name
    -- In a backfill, most customers have the same totals on every night of a span.
    from {{ fixed_totals }}
    {% endif %}
)

select
    entity_id,
    {{ as_of | literal }} as as_of,
    ({{ as_of | literal }} - last_purchase)::integer as recency_days,
    ({{ as_of | literal }} - first_purchase)::integer as tenure_days,
    purchases::integer as orders,
    spend::double as spend,
    spend::double / nullif(purchases::integer, 0) as avg_order_value,
    -- The share of what was sold that was refunded. Refunds alone make it 1.
    case
        when refunded < 0 then -refunded::double / greatest(spend - refunded, -refunded)::double
        when spend > 0 then 0
    end as return_rate,
    {% if discounts %}
    discounted_purchases::integer / nullif(purchases::integer, 0) as coupon_usage_rate,
    {% endif %}
    {% for feature in aggregates %}
    {% if feature in counts %}coalesce(own.{{ feature | name }}, 0){% else %}own.{{ feature | name }}{% endif %} as {{ feature | name }},
    {% endfor %}
from customers
{% if aggregates %}
left join ({% include "orders/aggregates.sql" %}) as own using (entity_id)
{% endif %}
{% if unchanged %}

union all by name
from ({{ unchanged }}) where {{ shard.holds("entity_id") }}
{% endif %}
