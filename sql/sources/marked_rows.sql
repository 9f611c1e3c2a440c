-- One row per source row, flagged if its number is among the marked ones.
select {{ columns | join(", ") }}, "row number" in (from {{ marked }}) as {{ flag | name }}
from (select {{ columns | join(", ") }}, row_number() over () as "row number" from {{ relation }})
