-- One row per line of an order that enters or leaves the window during a span of nights;
-- or, with `settled`, per line of any other order. An order of one line may be in both: settling
-- counts no day after the first night, and sums none before the last night's window.
{% set crosses %}{% include "orders/crosses.sql" %}{% endset %}
{% if grouped %}
select *
from ({{ lines }}) as line
{% if settled %}anti{% else %}semi{% endif %} join (select entity_id, order_id from ({{ lines }}) where {{ crosses }}) as crossing
    on line.entity_id = crossing.entity_id and line.order_id = crossing.order_id
{% if not settled %}
union all
select * from ({{ lines }}) where order_id is null and {{ crosses }}
{% endif %}
{% else %}
select * from ({{ lines }}) {% if not settled %}where {{ crosses }}{% endif +%}
{% endif %}
