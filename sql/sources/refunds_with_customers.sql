-- One row per line. A refund takes the customer of the order that it refunds.
with refunded as (
    select {{ order }} as "refunded order", min({{ customer }}) as "its customer"
    from {{ relation }}
    where {{ has_customer }} and {{ amount }} >= 0
        and {{ order }} in (select {{ parent }} from {{ relation }} where {{ amount }} < 0)
    group by 1
    having min({{ customer }}) = max({{ customer }})
)

select * exclude ("refunded order", "its customer") replace (
    case
        when {{ amount }} < 0 then coalesce("its customer", {{ customer }})
        else {{ customer }}
    end as {{ customer }}
)
from (select {{ columns | join(", ") }} from {{ relation }})
left join refunded on {{ parent }} = "refunded order"
