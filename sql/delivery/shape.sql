-- One row per row of a table's latest night, in a view. First the table gets its columns.
{% if is_new %}
create table {{ path(table) }} ();
comment on table {{ path(table) }} is {{ mark | literal }};
{% endif %}
{% if retyped %}
drop view if exists {{ path(view) }};
truncate {{ path(table) }};
{% endif %}
{% for column, kind in retyped.items() %}
alter table {{ path(table) }} alter {{ column | name }} type {{ kind }} using null;
{% endfor %}
{% for column, kind in new.items() %}
alter table {{ path(table) }} add {{ column | name }} {{ kind }};
{% endfor %}
{% if is_new %}
create index on {{ path(table) }} (as_of);
{% endif %}
create or replace view {{ path(view) }} as
select * from {{ path(table) }} where as_of = (select max(as_of) from {{ path(ledger) }});
comment on view {{ path(view) }} is {{ mark | literal }};
{% for (role,) in grants %}
grant select on {{ path(view) }} to {{ role }};
{% endfor %}
