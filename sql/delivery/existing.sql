-- One row per column of each table or view in the schema; one empty row if it has none.
select
    relname::text,
    strpos(obj_description(pg_class.oid, 'pg_class'), {{ mark | literal }}) > 0 as is_ours,
    attname::text,
    atttypid::regtype::text,
    col_description(pg_class.oid, attnum)
from pg_namespace
left join pg_class on relnamespace = pg_namespace.oid and relkind in ('r', 'p', 'v', 'm', 'f')
left join pg_attribute on attrelid = pg_class.oid and attnum > 0 and not attisdropped
where nspname = {{ schema | literal }}
order by relname, attnum
