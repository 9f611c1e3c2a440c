-- One row per settled row of a customer whose totals change during the span;
-- or, with `still`, one row per other customer.
select *
from {{ settled }}
{% if still %}anti{% else %}semi{% endif %} join (
    select entity_id from {{ open_lines }}
    union all
    select entity_id from {{ settled }}
    where day > {{ first_after | literal }} and day <= {{ last_after | literal }}
) using (entity_id)
-- Each night then sorts rows that are nearly in order already.
order by entity_id
