-- One row per row of Parquet files, of which only some keep a time as INT96, which is in UTC.
select {{ columns | map("name") | join(", ") }}
from (
{% for relation, int96 in parts.items() %}
    select * {% if int96 %}replace (
    {% for column in int96 %}
        timezone('UTC', {{ column | name }}) as {{ column | name }},
    {% endfor %}
    ) {% endif %}from {{ relation }}
    {{ "union all by name" if not loop.last }}
{% endfor %}
)
