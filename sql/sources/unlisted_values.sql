-- One row per value that is not accepted: its rows up to the night, against those of the latest days.
with lines as (
    select {{ value }} as value, {{ day }} as day, abs({{ amount }}) as amount
    from {{ relation }}
    where {{ day }} <= {{ as_of | literal }}
),

latest as (
    select count(*) as n_rows, sum(amount) as amount
    from lines
    where day > (select max(day) from lines) - {{ days }}
)

select
    value,
    count(*),
    min(day),
    greatest(count(*) / any_value(latest.n_rows), sum(lines.amount) / nullif(any_value(latest.amount), 0)) as share
from lines, latest
where value not in {{ accepted | literal }}
group by value
order by share desc, value
limit 100
