-- One row per value of an expression, among the commonest in the sample of sales: what its rows are like.
select
    {{ expression }},
    count(*),
    count(*) filter ("the amount" > 0),
    count(*) filter ("the amount" < 0),
    count(*) filter ("the amount" > 0 and "mirrors a row"),
    count(*) filter ("the amount" > 0 and "follows a larger row")
from sales
where {{ condition }}
group by 1
order by 2 desc, 1
limit 50
