-- One row: for each column, whether its first values are long, and too varied to be categories.
select
{% for column in columns %}
    avg(strlen({{ column | name }})) > {{ length }} and count(distinct {{ column | name }}) > {{ values }},
{% endfor %}
from (select {{ columns | map("name") | join(", ") }} from {{ relation }} limit {{ limit }})
