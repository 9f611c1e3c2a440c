-- One row: the type of each column of a PostgreSQL relation. `coalesce` turns a domain into its base.
select
{% for column in columns %}
    pg_typeof(coalesce(source.{{ column | name }}, null))::text as type{{ loop.index }}{{ "," if not loop.last }}
{% endfor %}
from (select) as one_row
left join (select * from {{ relation }} as source limit 0) as source on true
