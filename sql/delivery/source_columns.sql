-- One row per customer, with the latest value that each column had on or before the night.
select
    {{ entity }} as entity_id,
    {% for column in columns %}
    {% if day %}arg_max({{ column | name }}, ({{ time }}, {{ column | name }})){% else %}any_value({{ column | name }}){% endif %} as {{ column | name }},
    {% endfor %}
from (select *, {{ "row_number() over ()" if is_numbered else "null" }} as "segmill row" from {{ relation }})
{% if day %}
where {{ day }} <= {{ as_of | literal }}
{% endif %}
group by 1
