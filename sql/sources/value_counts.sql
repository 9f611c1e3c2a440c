-- One row per value of an expression, among the commonest, with the rows that have it.
select {{ expression }}, count(*)
from {{ relation }}
group by 1
order by 2 desc, 1
limit {{ most }}
