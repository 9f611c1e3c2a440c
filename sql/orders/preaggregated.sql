-- One row per customer, for the orders that every night of a span treats alike.
select
    * replace (
        purchases::integer as purchases,
        discounted_purchases::integer as discounted_purchases,
        spend::{{ money }} as spend,
        refunded::{{ money }} as refunded
    ),
    -- Read as an order, the row lies in every night's window.
    {{ last | literal }} as day
from ({% include "orders/customer_totals.sql" %})
