-- One row: an earlier night's buyers of whom the source has no row any more, and all its buyers.
select count(*), coalesce(sum(spend), 0), (select count(*) from {{ features }} where orders > 0)
from {{ features }} as earlier
anti join (select distinct entity_id from ({{ lines }}) where has_customer) as tonight
    on {{ same_id }}
where orders > 0
