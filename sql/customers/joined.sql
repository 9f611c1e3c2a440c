-- One row per customer, with columns from a joined table. `defaults` are for those who have no row.
select
    customer.*,
    {% for column in columns %}
    {% if column in defaults %}
    case when other.{{ key | name }} is null then {{ defaults[column] }} else other.{{ column | name }} end as {{ column | name }},
    {% else %}
    other.{{ column | name }},
    {% endif %}
    {% endfor %}
from ({{ customers }}) as customer
left join {{ relation }} as other on {{ same_id }}
