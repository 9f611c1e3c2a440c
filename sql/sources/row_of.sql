-- One row per source: the first row in which a column holds a value.
select min(position)
from (select row_number() over () as position, trim({{ column | name }}::varchar) as value from {{ relation }})
where value = {{ value | literal }}
