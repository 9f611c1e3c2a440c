-- One row per source: the signs that its orders are spread over lines as a shop export's are.
with lines as (
    select
        {{ roles.id }} as customer,
        {{ roles.time }} as moment,
        {{ roles.get("order", "null") }} as order_id,
        {{ amount }} as amount
    from {{ relation }}
{% if limit %}
    limit {{ limit }}
{% endif %}
),

orders as (
    select
        order_id,
        count(*) as n_lines,
        count(customer) as n_customers,
        count(moment) as n_moments,
        count(amount) as n_amounts,
        min(customer) is not distinct from max(customer) as one_customer,
        min(amount) as lowest,
        max(amount) as highest
    from lines
    group by order_id
)

select
    count(*) filter (least(n_customers, n_moments) < n_lines) as with_gaps,
    count(*) filter (
        order_id is not null and one_customer
        and (n_customers between 1 and n_lines - 1 or n_moments between 1 and n_lines - 1)
    ) as partly_filled,
    count(*) filter (order_id is not null and one_customer and n_lines > 1 and n_amounts = 1) as priced_once,
    count(*) filter (order_id is not null and one_customer and lowest <> highest) as varied,
    count(*) filter (order_id is not null and one_customer and n_amounts > 1 and lowest = highest and highest <> 0) as equal,
    count(distinct highest) filter (order_id is not null and one_customer and n_amounts > 1 and highest <> 0) as totals
from orders
