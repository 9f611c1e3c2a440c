-- One row per row of a table's latest night, in a view. First the table gets its columns.
{% if is_new %}
create table {{ path(table) }} ();
{% endif %}
{% if retyped %}
{% if view %}
drop view if exists {{ path(view) }};
{% endif %}
truncate {{ path(table) }};
{% endif %}
{% for column, kind in retyped.items() %}
alter table {{ path(table) }} alter {{ column | name }} type {{ kind }} using null;
{% endfor %}
{% for column, kind in new.items() %}
alter table {{ path(table) }} add {{ column | name }} {{ kind }};
{% endfor %}
{% if is_new %}
create index on {{ path(table) }} ({{ "as_of" if view else "segment_id" }});
{% endif %}
{% if view %}
create or replace view {{ path(view) }} as
select * from {{ path(table) }}
{% if has_groups %}
where (group_name, as_of) in (select group_name, max(as_of) from {{ path(delivered) }} group by 1);
{% else %}
where as_of = (select max(as_of) from {{ path(delivered) }});
{% endif %}
{% endif %}
{% for relation, (description, columns) in comments.items() %}
comment on {{ "view" if relation == view else "table" }} {{ path(relation) }} is {{ (description ~ " " ~ mark) | literal }};
{% for column, text in columns.items() %}
comment on column {{ path(relation) }}.{{ column | name }} is {{ text | literal }};
{% endfor %}
{% endfor %}
{% for (role,) in grants %}
grant select on {{ path(view) }} to {{ role }};
{% endfor %}
