-- One row: how many customers were in an earlier snapshot but are not in the latest.
select count(*)
from (
    select max({{ day }}) as last_seen
    from {{ relation }}
    where {{ day }} <= {{ taken | literal }} and {{ entity }} is not null
    group by {{ entity }}
)
where last_seen < {{ taken | literal }}
