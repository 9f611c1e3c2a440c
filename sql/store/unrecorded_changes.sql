-- One row per customer and night, for nights whose changes are not recorded against the night that
-- is now before them. Without scoring customers again, a new model is the cause of every move.
with pairs (as_of, run_id, model_version, previous_as_of, cause) as (
    values
    {% for previous, night in pairs %}
        (
            {{ night.as_of | literal }}, {{ night.run_id | literal }}, {{ night.model_version }},
            {{ previous.as_of | literal }},
            '{{ "behaviour" if previous.model_version == night.model_version else "refit" }}'
        ),
    {% endfor %}
),

assigned as not materialized ({{ assignments }})

{% set before = "select entity_id, segment_id, pairs.as_of from assigned join pairs on assigned.as_of = previous_as_of" %}
{% set after = "select entity_id, segment_id, as_of from assigned semi join pairs using (as_of)" %}
{% set same_id = "old.entity_id = new.entity_id" %}
from ({% include "store/changes.sql" %}) as changes
join pairs using (as_of)
