-- At most one row: the kind of row that nearly every order has once, and that others add up to.
with sums as (
    select {{ order }} as "order", {{ kind }} as kind, count(*) as n_rows, sum("the amount") as amount
    from sales
    group by all
),

parts as (
    select whole."order", whole.kind, part.kind as part, sum(part.n_rows) as n_rows
    from sums as whole
    join sums as part on whole."order" = part."order" and whole.kind <> part.kind
    where whole.n_rows = 1
    group by whole."order", whole.kind, whole.amount, rollup (part.kind)
    having abs(whole.amount - sum(part.amount)) < 0.05 and whole.amount <> 0
)

select kind
from parts
group by kind, part
-- A total that is repeated on each line also equals one other row, but never several.
having count(*) > 0.9 * (select count(distinct "order") from sums) and count(*) filter (n_rows > 1) > 2
order by count(*) desc, kind
limit 1
