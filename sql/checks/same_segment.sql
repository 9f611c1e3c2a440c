-- One row: the share of an earlier night's customers who are in the same segment tonight.
select count(new.entity_id) / count(*)
from {{ before }} as old
left join {{ after }} as new
    on old.entity_id::varchar = new.entity_id::varchar and old.segment_id = new.segment_id
