-- One row per nothing: only bound, to learn whether an expression suits columns of these types.
select {{ expression }}
from (
    select
{% for column, value in values.items() %}
        {{ value }} as {{ column | name }},
{% endfor %}
        1 as "no column"
)
