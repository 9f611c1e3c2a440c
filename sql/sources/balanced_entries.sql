-- One row per source: the share of its orders whose rows cancel out, as in double-entry bookkeeping.
select avg((abs(amount) < 0.005)::int)
from (select sum({{ amount }}) as amount from {{ relation }} group by {{ order }})
