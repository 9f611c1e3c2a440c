-- One row per night that has just been sent.
insert into {{ path(ledger) }} (as_of, run_id, revision) values
{% for night in nights %}
    ({{ night.as_of | literal }}, {{ night.run_id | literal }}, {{ night.revision }}){{ "," if not loop.last }}
{% endfor %}
