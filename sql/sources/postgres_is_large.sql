-- One row: whether a PostgreSQL table is worth a checksum, and the server has the function for it.
-- A view is not: its query would run twice.
select
    current_setting('server_version_num')::integer >= 140000
    and relkind in ('r', 'p', 'm')
    and exists (select from {{ relation }} offset {{ rows }})
from pg_class
where oid = {{ relation | literal }}::regclass
