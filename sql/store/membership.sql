-- One row per unbroken stay of a customer in a segment. It reads the first night and the changes
-- since, and a filter on the segment, the customer or valid_from reaches the files.
with moved as not materialized (select * from ({{ moves }}) where as_of > {{ first | literal }}),

starts as not materialized (
    select entity_id, segment_id, as_of from ({{ assignments }})
    union all
    select entity_id, segment_id, as_of from ({{ arrivals }}) where as_of > {{ first | literal }}
    union all
    select entity_id, to_segment_id, as_of from moved
),

ends as not materialized (
    select entity_id, segment_id, as_of from ({{ departures }}) where as_of > {{ first | literal }}
    union all
    select entity_id, from_segment_id, as_of from moved
)

select starts.entity_id, starts.segment_id, starts.as_of as valid_from, min(ends.as_of) as valid_to
from starts
left join ends
    on ends.entity_id = starts.entity_id
    and ends.segment_id is not distinct from starts.segment_id
    and ends.as_of > starts.as_of
group by starts.entity_id, starts.segment_id, starts.as_of
