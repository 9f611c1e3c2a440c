-- One row per customer with a line that enters or leaves the window between two nights.
select distinct entity_id from ({{ lines }}) where has_customer and {% include "orders/crosses.sql" %}
