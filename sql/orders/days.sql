-- One row per day, and a second for its lines that have no customer.
select
    day,
    has_customer,
    count(*) as lines,
    coalesce(sum(amount), 0) as value,
    coalesce(sum(abs(amount)), 0) as turnover,
    count(nullif(amount, 0)) as charged,
    coalesce(sum(ln(abs(nullif(amount, 0)))), 0) as log_total,
    count(*) - count(amount) as unpriced,
    count(*) - count(order_id) as unnumbered,
    -- Hashed twice, because DuckDB joins the columns' hashes too simply for a sum to tell them apart.
    sum(hash(hash({{ checked | join(", ") }}))) as checksum
from ({{ lines }})
group by all
