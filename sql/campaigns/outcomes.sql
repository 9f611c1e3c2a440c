-- One row per member of a campaign's list, in the order in which its control group was drawn.
select
    segment_id,
    segment_name,
    is_control,
    coalesce(member.expected_spend, 0) as expected_spend,
    coalesce(member.purchase_probability, 0) as purchase_probability,
    coalesce(later.spend, 0) as spend,
    coalesce(later.orders > 0, false)::double as bought
from {{ members }} as member
left join {{ later }} as later on {{ same_id }}
order by position
