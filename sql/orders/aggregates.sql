-- One row per customer, with the features that cannot be added up order by order.
with own as (
    select
        {{ entity }} as entity_id,
        {% for feature, expression in aggregates.items() %}
        ({{ expression }}) as {{ feature | name }},
        {% endfor %}
    from {{ relation }}
    {% if is_part %}
    where {{ entity }} in (select entity_id from ({{ customers }}))
    {% endif %}
    group by 1
)

select
    customer.*,
    {% for feature, default in defaults.items() %}
    case when own.entity_id is null then {{ default }} else own.{{ feature | name }} end as {{ feature | name }},
    {% endfor %}
from ({{ customers }}) as customer
left join own on own.entity_id = customer.entity_id
