-- One row: how many rows of the given customers were deleted from a table.
with deleted as (delete from {{ table }} where entity_id in ({{ ids }}) returning 1)
select count(*) from deleted
