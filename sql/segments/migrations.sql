-- One row per pair of segments that customers moved between, or stayed in, since the night before.
select
    case
        when old.entity_id is null then 'arrived'
        when new.entity_id is null then 'departed'
        when old.segment_id is not distinct from new.segment_id then 'stayed'
        else 'moved'
    end as movement,
    old.segment_id as from_segment_id,
    new.segment_id as to_segment_id,
    count(*) as customers
from (from {{ before }} where {{ shard.holds("entity_id") }}) as old
full join (from {{ after }} where {{ shard.holds("entity_id") }}) as new on {{ same_id }}
group by all
