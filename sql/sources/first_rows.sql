-- One row per source row among the first, as text.
select
{% for column in columns %}
    trim({{ column | name }}::varchar),
{% endfor %}
from {{ relation }}
limit {{ limit }}
