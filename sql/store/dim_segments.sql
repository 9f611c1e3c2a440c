-- One row per segment id of any published night.
with nights as (
    select
        segment_id,
        arg_max(segment_name, as_of) as segment_name,
        min(as_of) as first_night,
        max(as_of) as last_night
    from ({{ segments }})
    group by segment_id
),

-- A retired segment's successor is where most of its customers were on the next night.
successors as (
    select
        from_segment_id as segment_id,
        previous_as_of as last_night,
        first(to_segment_id order by customers desc, to_segment_id) as successor_id
    from ({{ migrations }})
    where movement = 'moved'
    group by all
),

colours as (
    select shown.id as segment_id, arg_max(shown.colour, as_of) as colour
    from (
        select as_of, unnest(keys) as shown
        from read_json(
            {{ legends | literal }},
            columns = {as_of: 'date', keys: 'struct(id integer, colour varchar)[]'},
            hive_partitioning = false
        )
    )
    group by all
)

select
    segment_id, segment_name, first_night, last_night,
    last_night = {{ latest | literal }} as is_current,
    successor_id, colour
from nights
left join successors using (segment_id, last_night)
left join colours using (segment_id)
