-- One row per customer who is in a night or in the night before it. Both sides have `as_of`,
-- which is the later night's date.
select
    coalesce(new.as_of, old.as_of) as as_of,
    old.entity_id as old_id,
    new.entity_id as new_id,
    old.segment_id as from_segment_id,
    new.segment_id as to_segment_id,
    case
        when old.entity_id is null then 'arrived'
        when new.entity_id is null then 'departed'
        when old.segment_id is not distinct from new.segment_id then 'stayed'
        else 'moved'
    end as movement
from ({{ before }}) as old
full join ({{ after }}) as new on old.as_of = new.as_of and {{ same_id }}
