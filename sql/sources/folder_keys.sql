-- One row per source row, with the values of the key=value folders below the source's own, as text.
select
{% for column in columns %}
    {{ column | name }},
{% endfor %}
{% for key in keys %}
    nullif(
        url_decode(split_part(split_part("segmill file"[{{ root | length + 1 }}:], {{ ("/" ~ key ~ "=") | literal }}, 2), '/', 1)),
        '__HIVE_DEFAULT_PARTITION__'
    ) as {{ key | name }},
{% endfor %}
from {{ relation }}
