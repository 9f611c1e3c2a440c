-- One row, once no other delivery to this schema is under way.
set transaction isolation level read committed;
set local lock_timeout = {{ milliseconds }};
select pg_advisory_xact_lock(hashtext('segmill'), hashtext({{ schema | literal }}))
