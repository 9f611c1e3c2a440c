-- One row per source: how the rows that share a key differ.
with versions as (
    select
        ({{ key | join(", ") }}) as "the key",
        count(*) as n_rows,
        min(hash({{ content | join(", ") }})) <> max(hash({{ content | join(", ") }})) as conflicts,
{% for expression in fixed %}
        min({{ expression }}) as "lowest {{ loop.index }}",
        max({{ expression }}) as "highest {{ loop.index }}",
{% endfor %}
    from {{ relation }}
    where {{ key | join(" is not null and ") }} is not null
    group by {{ (key + versions) | join(", ") }}
),

keys as (
    select
        sum(n_rows) - 1 as extra_rows,
        bool_or(conflicts) as conflicts,
        false{% for _ in fixed %} or min("lowest {{ loop.index }}") <> max("highest {{ loop.index }}"){% endfor %} as unlike
    from versions
    group by "the key"
)

select coalesce(sum(extra_rows), 0), count(*) filter (conflicts), count(*) filter (unlike)
from keys
