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
    -- A line without an order id is a document by itself.
    select *, coalesce(order_id, 'row ' || position) as document
    from numbered
    where customer in (select {{ customer }} from {{ relation }} where {{ amount }} < 0)
        and customer in (select {{ customer }} from {{ relation }} where {{ left_out }})
),

documents as (
    select
        customer,
        document,
        min(parent) filter (amount < 0) as parent,
        min(day) as day,
        round(sum(amount), 2) as total,
        bool_and(left_out) as left_out,
        bool_and(left_out) filter (amount > 0) is true as sale_left_out,
        bool_or(cancelled) as cancelled
    from lines
    group by customer, document
),

-- A refund that names no order goes with a cancelled order of the same customer and total.
unrefunded as (
    select customer, total, day, row_number() over (partition by customer, total order by day) as turn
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
    where total < 0 and parent is null and not sale_left_out
        and exists (from unrefunded where customer = refund.customer and total = -refund.total and day <= refund.day)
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
