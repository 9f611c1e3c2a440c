-- One row per order line of the customers whose id hashes low, with its amount worked out.
select
    {% for column in columns %}
    {{ column | name }},
    {% endfor %}
    {{ amount }} as {{ alias | name }}
from {{ relation }}
where hash({{ entity }}) < {{ ceiling }}::ubigint
