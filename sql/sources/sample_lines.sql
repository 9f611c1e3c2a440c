-- One row per line among the first that has a customer, a time or an amount, in the source's order.
select {{ roles.id }}::varchar, epoch({{ roles.time }}), {{ roles.get("order", "null") }}::varchar, {{ amount }}::double
from {{ relation }}
where {{ roles.id }} is not null or {{ roles.time }} is not null or {{ amount }} is not null
limit {{ limit }}
