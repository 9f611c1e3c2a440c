-- One row per customer of a joined table: their events in the window added up, or their latest row
-- on or before the night.
select
    {{ entity }} as {{ key | name }},
    {% for column, expression in columns.items() %}
    {{ expression }} as {{ column | name }},
    {% endfor %}
from {{ relation }}
{% if day %}
where {{ day }} <= {{ as_of | literal }}{% if are_events %} and {{ day }} > {{ before_window | literal }}{% endif +%}
{% endif %}
{% if are_events %}
group by 1
{% elif day %}
qualify rank() over (partition by {{ entity }} order by {{ time }} desc) = 1
{% endif %}
