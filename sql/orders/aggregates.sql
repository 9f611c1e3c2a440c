-- One row per customer with a line in the window: features that cannot be added up order by order.
select
    {{ entity }} as entity_id,
    {% for feature, expression in aggregates.items() %}
    ({{ expression }}) as {{ feature | name }},
    {% endfor %}
from {{ relation }}
where {{ day }} > {{ window_after | literal }} and {{ day }} <= {{ as_of | literal }}
    and {{ shard.holds(entity) }}
group by 1
