-- One row per order line of some customers, under the source's names, with its amount worked out.
select
    {% for column in columns %}
    {{ column | name }},
    {% endfor %}
    {{ amount }} as {{ alias | name }},
    {% if extra %}
    {{ extra }},
    {% endif %}
from {{ relation }}
where {{ condition }}
