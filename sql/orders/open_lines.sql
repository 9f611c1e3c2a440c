-- One row per line of an order that changes after the first night, up to the last;
-- or, with `settled`, one row per other line.
{% set arrives = "day > " ~ (first | literal) ~ " and day <= " ~ (last | literal) %}
{% if grouped %}
select *
from ({{ lines }}) as line
{% if settled %}anti{% else %}semi{% endif %} join (select entity_id, order_id from ({{ lines }}) where {{ arrives }}) as late
    on line.entity_id = late.entity_id and line.order_id = late.order_id
{% if not settled %}
union all
select * from ({{ lines }}) where order_id is null and {{ arrives }}
{% endif %}
{% else %}
select * from ({{ lines }}) {% if not settled %}where {{ arrives }}{% endif +%}
{% endif %}
