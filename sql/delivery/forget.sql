-- One row per row of the given nights, or of all, deleted from each table.
{% for table in tables %}
delete from {{ path(table) }}
{% if days is not none %}
where as_of in ({{ days | map("last") | unique | sort | map("literal") | join(", ") }})
{% if has_groups %}
    and (group_name, as_of) in (
        values
        {% for group, day in days %}
            ({{ group | literal }}, {{ day | literal }}){{ "," if not loop.last }}
        {% endfor %}
    )
{% endif %}
{% endif %};
{% endfor %}
