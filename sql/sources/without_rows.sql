-- One row per source row that is not dropped, in the source's order.
select {{ columns | join(", ") }}
from (select {{ columns | join(", ") }}, row_number() over () as "row number" from {{ relation }})
-- Unlike an anti join, this keeps the order without a sort.
where ("row number" in (select "row number" from {{ dropped }})) is false
