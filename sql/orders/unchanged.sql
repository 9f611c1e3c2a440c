-- One row per customer whose window holds the orders that it held on an earlier night.
select
    entity_id,
    {{ last | literal }} as as_of,
    {% for column in columns %}
    {% if column in ages %}({{ column }} + ({{ last | literal }} - as_of))::integer as {% endif %}{{ column }},
    {% endfor %}
from {{ features }} as earlier
anti join {{ changed }} as changed using (entity_id)
