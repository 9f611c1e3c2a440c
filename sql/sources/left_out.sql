-- One row per reason for leaving rows out, and day.
select reason, day, count(*), coalesce(sum(amount) filter (isfinite(amount)), 0)
from (
    select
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
group by reason, day
order by reason, day
