-- One row per customer: when they first and last bought, and their sums in the window.
select
    entity_id,
    min(first_purchase) as first_purchase,
    max(last_purchase) as last_purchase,
    -- Most refunds and discounts are 0, and a null spares the sum a trip to memory.
    {% for column in ["purchases", "discounted_purchases", "spend", "refunded"] %}
    coalesce(sum(case when day > {{ window_after | literal }} and {{ column }} <> 0 then {{ column }} end), 0) as {{ column }},
    {% endfor %}
from ({{ order_totals }})
group by entity_id
