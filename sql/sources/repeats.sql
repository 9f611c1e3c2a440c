-- One row per source: whether two rows have the same values in these columns.
select count(*) > count(distinct ({{ columns | map("name") | join(", ") }}))
from {{ relation }}
where {{ columns[0] | name }} is not null
