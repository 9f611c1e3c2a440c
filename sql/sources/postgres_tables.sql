-- One row per name that a job can give a PostgreSQL table or view, with its SQL.
select spelling, format('%I.%I', nspname, relname)
from pg_class
join pg_namespace on pg_namespace.oid = relnamespace
cross join lateral (
    select nspname || '.' || relname
    union all
    select relname::text where pg_table_is_visible(pg_class.oid)
) as spellings (spelling)
where relkind in ('r', 'p', 'v', 'm', 'f') and nspname not in ('pg_catalog', 'information_schema')
order by 1
