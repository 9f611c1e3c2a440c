-- One row per negative line that refunds an order which is left out, and would so count twice.
with numbered as (
    select
        row_number() over () as position,
        {{ customer }} as customer,
        {{ order }} as order_id,
        {{ parent }} as parent,
        {{ day }} as day,
        {{ amount }} as amount,
        ({{ left_out }}) is true as left_out,
        {{ cancelled }} is true as cancelled
    from {{ relation }}
),

lines as (
    -- A line is a document by itself if it has no order id, or if some of its order counts.
    select
        *,
        order_id is not null and bool_or(amount > 0 and not left_out) over (partition by customer, order_id) as counts_in_part,
        coalesce(case when not counts_in_part then order_id end, 'row ' || position) as document
    from numbered
    where customer in (select {{ customer }} from {{ relation }} where {{ amount }} < 0)
        and customer in (select {{ customer }} from {{ relation }} where {{ left_out }})
),

documents as (
    select
        customer,
        document,
        min(order_id) as order_id,
        min(coalesce(parent, case when counts_in_part then order_id end)) filter (amount < 0) as parent,
        min(day) as day,
        round(sum(amount), 2) as total,
        bool_and(left_out) as left_out,
        bool_and(left_out) filter (amount > 0) is true as sale_left_out,
        bool_or(cancelled) as cancelled
    from lines
    group by customer, document
),

-- Other refunds go with a cancelled document of the same customer and total, in any order that they name.
unrefunded as (
    select customer, order_id, total, day, row_number() over (partition by customer, total order by day) as turn
    from documents as sale
    where sale_left_out and cancelled and total > 0
        and not exists (from documents where customer = sale.customer and parent = sale.document)
),

unlinked as (
    select
        customer,
        document,
        total,
        row_number() over (partition by customer, total order by left_out desc, day, document) as turn
    from documents as refund
    where total < 0 and not sale_left_out and exists (
        from unrefunded
        where customer = refund.customer and total = -refund.total and day <= refund.day
            and (refund.parent is null or order_id = refund.parent)
    )
),

paired as (
    select unlinked.customer, document
    from unlinked
    join unrefunded
        on unlinked.customer = unrefunded.customer and unlinked.total = -unrefunded.total and unlinked.turn = unrefunded.turn
)

select position
from lines
where not left_out and (
    exists (from paired where customer = lines.customer and document = lines.document)
    or amount < 0 and exists (
        from documents
        where sale_left_out and customer = lines.customer and document = coalesce(lines.parent, lines.document)
    )
)
