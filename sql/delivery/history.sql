-- One row per night that has a given customer.
select as_of, run_id, segment_id, segment_name, distance::varchar::double, is_outlier
from {{ assignments }}
where {{ is_them }}
