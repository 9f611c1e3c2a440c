-- One row per order line, under our names. An unreadable amount is empty.
select
    -- Left as it is, a text id keeps its statistics, by which DuckDB packs it into a number.
    {{ entity }} as entity_id,
    {{ has_customer }} as has_customer,
    {{ day }} as day,
    {{ order or "null" }} as order_id,
    case when isfinite({{ amount }}) then {{ amount }} end as amount,
    {{ discounted or "false" }} as discounted,
    {{ category or "null" }} as category
from {{ relation }}
