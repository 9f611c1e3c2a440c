-- One row per source row that is not dropped, in the source's order.
select {{ columns | join(", ") }}
from (select {{ columns | join(", ") }}, row_number() over () as "row number" from {{ relation }})
anti join {{ dropped }} using ("row number")
order by "row number"
