-- One row per group and currency that rows up to the night have.
select
    upper(trim({{ currency }}::varchar)) as code,
    count(*),
    min({{ day }}),
    count({{ amount }}) = 0 as "has no amounts",
    count(nullif({{ amount }}, 0)) > 0 and row_number() over (
        partition by {{ group }} order by count(nullif({{ amount }}, 0)) desc, code
    ) > 1 as "is not the group's commonest"
from {{ relation }}
where trim({{ currency }}::varchar) <> '' and {{ day }} <= {{ as_of | literal }}
group by {{ group }}, code
order by code
