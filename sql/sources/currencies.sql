-- One row per currency that rows up to the night have, the commonest first.
select
    upper(trim({{ currency }}::varchar)),
    count(*),
    min({{ day }}),
    count({{ amount }}) as "with an amount",
    count(nullif({{ amount }}, 0)) as "with an amount other than 0"
from {{ relation }}
where trim({{ currency }}::varchar) <> '' and {{ day }} <= {{ as_of | literal }}
group by 1
order by 2 desc, 1
limit 20
