-- One row per customer, in the same order, with the segment that an earlier night gave them.
select customer.*, earlier.segment_id as {{ alias | name }}
from (select *, row_number() over () as "segmill row" from {{ customers }}) as customer
left join {{ assignments }} as earlier on {{ same_id }}
order by "segmill row"
