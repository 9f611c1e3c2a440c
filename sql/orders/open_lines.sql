-- One row per line of an order that enters or leaves the window during a span of nights;
-- or, with `closed`, per line of any other order. An order of one line may be in both: pre-aggregation
-- counts no day after the first night, and sums none before the last night's window.
{% set crosses %}{% include "orders/crosses.sql" %}{% endset %}
{% if grouped %}
select *
from ({{ lines }}) as line
{% if closed %}anti{% else %}semi{% endif %} join (select entity_id, order_id from ({{ lines }}) where {{ crosses }}) as crossing
    on line.entity_id = crossing.entity_id and line.order_id = crossing.order_id
{% if not closed %}
union all
select * from ({{ lines }}) where order_id is null and {{ crosses }}
{% endif %}
{% else %}
select * from ({{ lines }}) {% if not closed %}where {{ crosses }}{% endif +%}
{% endif %}
