-- One row per source row, with the columns that the job needs, in types that Arrow keeps.
select
{% for column, reading in readings.items() %}
    {{ reading }} as {{ column | name }}{{ "," if not loop.last }}
{% endfor %}
from {{ relation }} as source
