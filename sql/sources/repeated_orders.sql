-- One row per source: the orders of several lines that are repeated whole, and those repeated in part.
with lines as (
    select ({{ order | join(", ") }}) as "the order", count(*) as copies
    from {{ relation }}
    group by {{ key | join(", ") }}
),

orders as (
    select min(copies) as fewest, max(copies) as most from lines group by "the order" having count(*) > 1
)

select count(*) filter (fewest > 1), count(*) filter (fewest = 1 and most > 1)
from orders
