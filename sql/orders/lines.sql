-- One row per order line, under our names. An unreadable amount is empty.
select
    {{ entity }} as entity_id,
    {{ day }} as day,
    {{ order or "null" }} as order_id,
    case when isfinite({{ amount }}) then {{ amount }} end as amount,
    {{ discounted or "false" }} as discounted
from {{ relation }}
