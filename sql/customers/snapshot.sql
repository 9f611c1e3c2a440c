-- One row per customer in the latest snapshot on or before the night.
select {{ columns | map("name") | join(", ") }}
from {{ relation }}
{% if taken %}
where {{ day }} = {{ taken | literal }}
{% endif %}
