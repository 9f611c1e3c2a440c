-- One row per line, marked if it is the one on which its order's total counts.
select
    {{ columns | join(", ") }},
    {{ roles.order }} is null or row_number() over (
        partition by {{ roles.id }}, {{ roles.order }}, {{ amount }} order by {{ roles.time }}, "line number"
    ) = 1 as {{ flag | name }}
from (select *, row_number() over () as "line number" from {{ relation }})
order by "line number"
