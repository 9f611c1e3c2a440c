-- One row per role that may read a view, as SQL names it.
select case when grantee = 0 then 'public' else grantee::regrole::text end
from pg_class, aclexplode(relacl)
where pg_class.oid = to_regclass({{ path(view) | literal }}) and privilege_type = 'SELECT'
