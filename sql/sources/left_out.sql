-- One row per file, reason for leaving rows out, and day, which is counted from 1970.
select "segmill file", reason, day - date '1970-01-01', count(*), coalesce(sum(amount) filter (isfinite(amount)), 0)
from (
    select
        "segmill file",
        case
{% for exclusion in exclusions %}
            when {{ exclusion.predicate }} then {{ loop.index0 }}
{% endfor %}
        end as reason,
        {{ day }} as day,
        {{ amount }} as amount
    from {{ relation }}
    where {{ exclusions | map(attribute="predicate") | join(" or ") }}
)
group by "segmill file", reason, day
