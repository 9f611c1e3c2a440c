-- One row per row of a run's `migrations` that still has customers, counted from its other tables.
-- Those who stayed are the rest of each segment.
with counts (movement, from_segment_id, to_segment_id, customers, by_behaviour) as (
    {% if is_first %}
    select 'arrived', null::integer, segment_id, count(*), 0 from {{ assignments }} group by all
    {% else %}
    select 'moved', from_segment_id, to_segment_id, count(*), count(*) filter (where cause = 'behaviour')
    from {{ moves }} group by all
    union all
    select 'arrived', null, segment_id, count(*), 0 from {{ arrivals }} group by all
    union all
    select 'departed', segment_id, null, count(*), 0 from {{ departures }} group by all
    union all
    select 'stayed', segment_id, segment_id, sum(change)::bigint, 0
    from (
        select segment_id, count(*) as change from {{ assignments }} group by all
        union all
        select segment_id, -count(*) from {{ arrivals }} group by all
        union all
        select to_segment_id, -count(*) from {{ moves }} group by all
    )
    group by all
    {% endif %}
)

select migrations.* replace (counts.customers as customers, counts.by_behaviour::bigint as by_behaviour)
from {{ migrations }} as migrations
join counts
    on counts.movement = migrations.movement
    and counts.from_segment_id is not distinct from migrations.from_segment_id
    and counts.to_segment_id is not distinct from migrations.to_segment_id
where counts.customers > 0
order by all
