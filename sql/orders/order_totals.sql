-- One row per order. Its columns add up, so a row can as well stand for many orders of a customer.
with priced as not materialized (
    -- Sums of decimals are exact, whatever order the threads add them in.
    select entity_id, day, order_id, coalesce(amount, 0)::{{ money }} as amount, discounted
    from ({{ lines }})
    where has_customer and day <= {{ as_of | literal }} and {{ shard.holds("entity_id") }}
),

orders as not materialized (
    {% if grouped %}
    select
        entity_id,
        min(day) as day,
        sum(amount)::{{ money }} as total,
        sum(least(amount, 0))::{{ money }} as refunded,
        bool_or(discounted) as discounted
    from priced
    where order_id is not null
    group by entity_id, order_id
    {% endif %}
    {% if grouped and loose %}
    union all
    {% endif %}
    {% if loose %}
    -- A line that shares no order id with another is an order by itself.
    select entity_id, day, amount as total, least(amount, 0) as refunded, discounted
    from priced
    {% if grouped %}
    where order_id is null
    {% endif %}
    {% endif %}
)

select
    entity_id,
    day,
    case when total > 0 then day end as first_purchase,
    case when total > 0 then day end as last_purchase,
    (total > 0)::integer as purchases,
    (total > 0 and discounted)::integer as discounted_purchases,
    total as spend,
    refunded
from orders
