-- One row per order line in some small files, or in some rows of a large one, in the files' order.
select
    {% if several %}
    "segmill file",
    {% endif %}
    {{ entity }} as "segmill entity",
    {{ day }} as "segmill day",
    {{ amount }} as "segmill amount",
    {% if order %}
    {{ order }} as "segmill order",
    {% endif %}
    {% if discounted %}
    {{ discounted }} as "segmill discounted",
    {% endif %}
from {{ relation }}
{% if days %}
where {{ day }} between {{ days[0] | literal }} and {{ days[1] | literal }}
{% endif %}
