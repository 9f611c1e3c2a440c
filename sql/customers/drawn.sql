-- One row per sampled customer of a table without ids, whatever the order of its rows.
-- Identical rows are drawn independently, so that common values keep their share of the sample.
{% set kind = "hash(" ~ (keys | map("name") | join(", ")) ~ ")" %}
with kinds as (
    select {{ kind }} as kind, count(*) as alike from {{ relation }} group by 1
),

lots as (
    select kind, hash(hash(kind, copy)) as lot
    from (
        select kind, 0 as copy from kinds
        union all
        select kind, unnest(range(1, alike)) from kinds where alike > 1
    )
    order by lot
    limit {{ size }}
),

quotas as (
    select kind as "segmill kind", count(*) as "segmill quota" from lots group by 1
)

select {{ columns | map("name") | join(", ") }}
from {{ relation }} as customer
join quotas on {{ kind }} = "segmill kind"
qualify row_number() over (partition by "segmill kind") <= "segmill quota"
