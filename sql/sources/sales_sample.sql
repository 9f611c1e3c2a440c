-- One row per source row of some customers, in its latest version, compared with their earlier rows.
create or replace temp table sales as
with latest as (
    select *, row_number() over () as "the row", round({{ amount }}, 2) as "the amount"
    from {{ relation }}
    where {{ customer }} is not null and hash({{ customer }}) % {{ parts }} = 0
),

kept as (
    from latest
{% if key %}
    qualify {{ key | join(" is null or ") }} is null or 1 = row_number() over (
        partition by {{ key | join(", ") }}
        order by {% for column in versions %}{{ column }} desc nulls last, {% endfor %}"the row" desc
    )
{% endif %}
)

select
    *,
    {{ customer }} as "the customer",
    0.85 < percent_rank() over (order by {{ time }}) as "is recent",
    1 < row_number() over (partition by {{ customer }}, abs("the amount") order by {{ time }}, "the row") as "mirrors a row",
    abs("the amount") <= max("the amount") over (
        partition by {{ customer }} order by {{ time }} range between unbounded preceding and current row exclude current row
    ) as "follows a larger row"
from kept
