-- One row per day, with counts of its buyers.
with known as materialized (
    select day, entity_id, order_id, amount, category from ({{ lines }}) where has_customer
),

sizes as materialized (select day, entity_id, count(*) as lines from known group by day, entity_id),

alike as (
    -- A second load may bring new order ids and times, so rows are alike without those.
    select day, entity_id, count(*) as copies, list(order_id) as order_ids
    from known
    semi join (from sizes where lines > 1) using (day, entity_id)
    group by day, entity_id, amount, category
),

buyers as (
    select
        day,
        entity_id,
        min(copies) > 1 as is_repeated,
        coalesce(nullif(list_unique(flatten(list(order_ids))), 0), sum(copies)) as orders
    from alike
    group by day, entity_id
    union all
    -- Lists are slow, and a buyer of one line needs none.
    select day, entity_id, false, 1 from sizes where lines = 1
)
{% if features %},

arrivals as (
    select {{ as_of | literal }} - tenure_days::integer as day, count(*) as customers
    from {{ features }}
    where tenure_days <= {{ longest_tenure }}
    group by tenure_days
)
{% endif %}

select
    day,
    count(*) as buyers,
    {{ "coalesce(any_value(arrivals.customers), 0)" if features else "'nan'::double" }} as new_buyers,
    count_if(is_repeated) as repeated,
    sum(orders) as orders,
    max(orders) as most_orders,
    {% for form, pattern in forms.items() %}
    {% if has_text_ids %}
    count_if(regexp_matches(entity_id, {{ pattern | literal }})) as {{ form }},
    {% else %}
    {{ "count(*)" if form == "numeric_ids" else 0 }} as {{ form }},
    {% endif %}
    {% endfor %}
from buyers
{% if features %}left join arrivals using (day){% endif %}

group by day
order by day
