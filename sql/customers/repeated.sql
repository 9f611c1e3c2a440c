-- One row: how many ids appear more than once, and one of them.
select count(*), min(id)::varchar
from (select {{ entity }} as id from {{ relation }} group by 1 having count(*) > 1)
where id is not null
