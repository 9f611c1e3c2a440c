-- One row per source row in a repeatable sample, which is every row of a small source.
from {{ relation }}
using sample reservoir({{ rows }} rows) repeatable (0)
