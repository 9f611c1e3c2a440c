-- One row per order line of some customers, under the source's names, with its day and amount.
select
    {% for column in columns %}
    {{ column | name }},
    {% endfor %}
    {% for column, expression in worked_out.items() %}
    {{ expression }} as {{ column | name }},
    {% endfor %}
    {% if extra %}
    {{ extra }},
    {% endif %}
from {{ relation }}
where {{ condition }}
