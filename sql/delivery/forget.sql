-- One row per row of the given nights, or of all, deleted from each table.
{% for table in tables %}
delete from {{ path(table) }}
{% if days is not none %}
where as_of in ({{ days | sort | map("literal") | join(", ") }})
{% endif %};
{% endfor %}
