-- One row per row of `moves`, `arrivals`, `departures` or `migrations`, from the rows of
-- changes.sql with their night's run and a cause.
{% if table == "migrations" %}
select
    as_of, run_id, model_version, previous_as_of, movement, from_segment_id, to_segment_id,
    count(*) as customers,
    count(*) filter (where movement = 'moved' and cause = 'behaviour') as by_behaviour
from {{ changes }}
group by all
{% elif table == "moves" %}
select new_id as entity_id, as_of, run_id, model_version, from_segment_id, to_segment_id, cause
from {{ changes }}
where movement = 'moved'
{% elif table == "arrivals" %}
select new_id as entity_id, as_of, run_id, model_version, to_segment_id as segment_id
from {{ changes }}
where movement = 'arrived'
{% else %}
select old_id as entity_id, as_of, run_id, model_version, from_segment_id as segment_id
from {{ changes }}
where movement = 'departed'
{% endif %}
