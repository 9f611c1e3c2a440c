-- One row per customer for the orders that every night of a span treats alike,
-- and one for each day that leaves the window during the span.
select
    entity_id,
    max(day) as day,
    min(first_purchase) as first_purchase,
    max(last_purchase) as last_purchase,
    sum(purchases)::integer as purchases,
    sum(discounted_purchases)::integer as discounted_purchases,
    sum(spend)::{{ money }} as spend,
    sum(refunded)::{{ money }} as refunded
from (
    -- Orders older than every night's window only tell when a customer first and last bought.
    select * replace (
        {% for column in ["purchases", "discounted_purchases", "spend", "refunded"] %}
        case when day > {{ first_after | literal }} then {{ column }} else 0 end as {{ column }},
        {% endfor %}
    )
    from ({{ ledger }})
)
group by
    entity_id,
    case when day > {{ first_after | literal }} and day <= {{ last_after | literal }} then day end
