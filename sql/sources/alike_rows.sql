-- One row per source: its rows, and how many of them differ in some expressions.
select count(*), count(distinct ({{ columns | join(", ") }}))
from {{ relation }}
where {{ condition }} and {{ columns[0] }} is not null
