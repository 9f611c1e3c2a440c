-- One row per week of a PostgreSQL table: its number, its rows and their checksum.
-- A record's hash is linear in its fields, so a sum of those would miss two swapped values.
select
    {{ week }},
    count(*),
    left(md5(sum(hashint8extended(hash_record_extended(row({{ hashed | join(", ") }}), 0), 0))::text), 16)
from {{ relation }} source
group by 1
