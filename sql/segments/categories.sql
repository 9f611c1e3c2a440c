-- One row per segment and category bought in the window, with the same figures for everyone.
with members as materialized (
    select entity_id, segment_id
    from {{ assignments }}
    {% if ceiling %}
    where hash(entity_id) < {{ ceiling }}::ubigint
    {% endif %}
),

baskets as materialized (
    select
        entity_id,
        segment_id,
        category::varchar as category,
        -- Sums of decimals are exact, whatever order the threads add them in.
        sum(amount::decimal(38, 6)) as spend,
        bool_or(amount > 0) as bought
    from ({{ lines }}) join members using (entity_id)
    where category is not null and amount <> 0
    group by all
),

largest as materialized (
    select category from baskets group by category order by sum(spend) desc, category limit {{ most }}
),

cells as materialized (
    select segment_id, category, sum(spend) as spend, count(*) filter (bought) as buyers
    from baskets semi join largest using (category)
    group by segment_id, category
    union all
    select segment_id, null, sum(spend), count(distinct entity_id) filter (bought)
    from baskets anti join largest using (category)
    group by segment_id
),

sizes as (select segment_id, count(*) as customers from members group by segment_id),

totals as (
    select
        segment_id,
        category,
        customers,
        coalesce(buyers, 0) as buyers,
        coalesce(spend, 0) as spent,
        sum(spent) over (partition by segment_id) as segment_spend,
        sum(spent) over (partition by category) as category_spend,
        sum(spent) over () as all_spend
    from sizes
    cross join (select distinct category from cells) as categories
    left join (select * rename (segment_id as its_segment, category as its_category) from cells)
        on segment_id = its_segment and category is not distinct from its_category
)

select
    segment_id,
    category,
    customers,
    buyers,
    case when segment_spend > 0 then spent::double / segment_spend::double end as spend_share,
    case when all_spend > 0 then category_spend::double / all_spend::double end as overall_spend_share
from totals
order by segment_id, category_spend desc, category
