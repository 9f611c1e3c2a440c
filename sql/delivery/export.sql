-- One row per customer in the chosen segments or, with `moves`, per customer who changed segment.
select
    new.*,
{% if moves %}
    old.segment_id as previous_segment_id,
    old.segment_name as previous_segment_name,
{% endif %}
{% for extra, _ in extras %}
    {% set alias = "extra" ~ loop.index %}
    {% for column in extra.columns %}
    {{ alias }}.{{ column | name }},
    {% endfor %}
{% endfor %}
from {{ after }} as new
{% for extra, same_id in extras %}
left join {{ extra.relation }} as extra{{ loop.index }} on {{ same_id }}
{% endfor %}
{% if moves %}
join {{ moves.before }} as old on {{ moves.same_id }}
where old.segment_id is distinct from new.segment_id
    {% if moves.behaved %}
    and new.entity_id in (select entity_id from ({{ moves.behaved }}))
    {% endif %}
    {% if moves.left is not none %}
    and old.segment_id = {{ moves.left }}
    {% endif %}
    {% if moves.reached is not none %}
    and new.segment_id = {{ moves.reached }}
    {% endif %}
{% else %}
where true
{% endif %}
{% if segments %}
    and new.segment_id in ({{ segments | join(", ") }})
{% endif %}
