-- One row per settled customer who also has open lines; or, with `still`, per other customer.
select *
from {{ settled }} as settled
{% if still %}anti{% else %}semi{% endif %} join {{ open_lines }} as line using (entity_id)
-- Each night then sorts rows that are nearly in order already.
order by entity_id
