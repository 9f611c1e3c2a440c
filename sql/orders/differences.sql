-- One row: how many customers are in only one of two tables of features, or differ between them.
select count(*)
from {{ published }} as published
full join {{ fresh }} as fresh on published.entity_id = fresh.entity_id
where published.entity_id is null or fresh.entity_id is null
{% for column in columns %}
{% set ours, theirs = "published." ~ (column | name), "fresh." ~ (column | name) %}
    or {{ ours }} is distinct from {{ theirs }}
{% if column in approximate %}
        and (abs({{ ours }} - {{ theirs }}) <= {{ tolerance }} * abs({{ theirs }})) is not true
{% endif %}
{% endfor %}
