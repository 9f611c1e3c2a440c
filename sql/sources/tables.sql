-- One row per table or view of the attached database.
select table_catalog, table_schema, table_name
from information_schema.tables
where table_catalog = current_database()
order by all
