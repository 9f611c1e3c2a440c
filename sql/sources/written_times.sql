-- One row per time in a repeatable sample: as it is written, and as seconds since 1970.
select written, epoch(moment)
from (
    from (select {{ column }}::varchar as written from {{ as_text }})
    positional join (select {{ column }} as moment from {{ relation }})
)
where written is not null and isfinite(moment) and year(moment) between 1971 and 2200
using sample reservoir(500 rows) repeatable (0)
