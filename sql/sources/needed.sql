-- One row per source row, with only the columns that the job needs.
select
{% for column in columns %}
    {{ column | name }}{{ "::varchar" if column in as_text }} as {{ column | name }},
{% endfor %}
from {{ relation }}
