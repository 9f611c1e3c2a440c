-- One row per pre-aggregated customer who also has open lines; or, with `fixed`, per other customer.
select *
from {{ totals }} as totals
{% if fixed %}anti{% else %}semi{% endif %} join {{ lines }} as line using (entity_id)
-- Each night then sorts rows that are nearly in order already.
order by entity_id
