-- One row per night that has a given customer, if asked only near a given place in its file.
select file_row_number, as_of, run_id, segment_id, segment_name, distance::varchar::double, is_outlier
from {{ assignments }}
where {{ is_customer }}
{% if near is not none %}
    and file_row_number between {{ near - reach }} and {{ near + reach }}
{% endif %}
