-- One row per category, for those with the most sales in the window: its share of them.
select category::varchar as category, round(sum(amount) / sum(sum(amount)) over (), 9) as share
from ({{ lines }})
where has_customer and category is not null and amount > 0
group by 1
order by share desc, category
limit {{ most }}
