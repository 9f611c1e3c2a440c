-- One row per night that has just been sent.
insert into {{ path(delivered) }} (as_of, run_id, revision{{ ", group_name" if has_groups }}) values
{% for night in nights %}
    (
        {{ night.run.as_of | literal }}, {{ night.run.run_id | literal }}, {{ night.run.revision }}
        {% if has_groups %}, {{ night.group | literal }}{% endif %}

    ){{ "," if not loop.last }}
{% endfor %}
