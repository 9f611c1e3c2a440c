-- One row per customer, with columns from another table of customers.
select customer.*, {% for column in columns %}other.{{ column | name }}, {% endfor +%}
from ({{ customers }}) as customer
left join {{ relation }} as other on {{ same_id }}
