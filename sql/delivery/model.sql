-- One row per row of `features`, with its segment under segmill's model v{{ model.version }} ({{ model.algorithm }}).
-- It runs on DuckDB and PostgreSQL. Each `offset 0` stops PostgreSQL from repeating a step's work.
{% if sticky %}
-- The job sets stickiness, which is not applied here: each row gets its nearest segment.
{% endif %}
{% for column, other in renamed.items() %}
-- entity_id is the id, so the feature {{ column | name }} is read from the column {{ other | name }}.
{% endfor %}
{% macro read(feature) %}
{# Unqualified, a missing column called x1 would be taken for the alias below. #}
{% set column = "features." ~ renamed.get(feature.column, feature.column) | name %}
{% if feature.kind == "category" %}
case {{ column }}::text
            {% for level in feature.levels %}
            when {{ level | literal }} then {{ loop.index0 }}
            {% endfor %}
            {% if spellings(feature) %}
            else case when pg_typeof({{ column }})::text !~ 'text|.*char.*' then case {{ column }}::text
                {% for text, code in spellings(feature).items() %}
                when {{ text | literal }} then {{ code }}
                {% endfor %}
            end end
            {% endif %}
        end
{%- elif feature.kind == "days_since" %}
{% set day %}
case
            when pg_typeof({{ column }})::text = 'timestamp with time zone'
            then ({{ column }}::timestamptz at time zone {{ timezone | literal }})::date
            else {{ column }}::date
        end
{%- endset %}
case when {{ is_true_date(day) }} then ({{ as_of | literal }} - {{ day }})::float8 end
{%- elif feature.kind == "years_since" %}
{{ as_of.year }} - {{ column }}::float8
{%- else %}
{{ column }}::float8
{%- endif %}
{% endmacro %}
{% macro numbers(values) %}
array[{% for number in values %}{{ real(number) }}{{ ", " if not loop.last }}{% endfor %}]::float8[]
{%- endmacro %}
{# PostgreSQL fails on a number that float32 cannot hold, where other engines round it. #}
{% macro rounded(column) %}
case when abs({{ column }}) < 1e-37 then 0 else greatest(-{{ farthest }}, least({{ column }}, {{ farthest }})) end::real::float8
{%- endmacro %}
{% macro ruled() %}
case
        {% for features, condition in rules %}
        when (
            select {{ condition }}
            from (
                select
                    {% for feature in features %}
                    {{ "features." ~ feature.column | name if feature.kind == "number" else read(feature) }} as {{ feature.name | lower | name }},
                    {% endfor %}
                    1 as "no column"
            ) as customer
        ) then {{ model.segments[model.rules[loop.index0].label].id }}
        {% endfor %}
    end
{%- endmacro %}
with measured as (
    select
        entity_id
        {%- for feature in model.features %},
        {{ read(feature) }} as x{{ loop.index }}
        {%- endfor +%}
    from features
    {% if rules %}
    -- The job's rules come first.
    where {{ ruled() }} is null
    {% endif %}
),

{% if sphere %}
-- An impossible place, or a geocoder's 0, 0, is in no zone.
placed as (
    select
        entity_id,
        case when abs(x1) <= 90 and abs(x2) <= 180 and (x1 <> 0 or x2 <> 0) then x1 * {{ real(radian) }} end as latitude,
        case when abs(x2) <= 180 then x2 * {{ real(radian) }} end as longitude
    from measured
),

-- Kilometres from the middle of the map, in float32 as the model saw them.
points as (
    select
        entity_id,
        {% for direction in ["cos(latitude) * cos(longitude)", "cos(latitude) * sin(longitude)", "sin(latitude)"] %}
        (({{ direction }} - {{ real(sphere.origin[loop.index0]) }}) * {{ real(earth_radius) }})::real::float8 as {{ sphere.columns[loop.index0] }}{{ "," if not loop.last }}
        {% endfor %}
    from placed
    offset 0
),

{% else %}
-- Null, NaN, infinity and unknown categories are filled in.
filled as (
    select
        entity_id
        {%- for scaling in scalings %},
        {% set x = "x" ~ loop.index %}
        {% if scaling.feature.levels %}
        coalesce({{ x }}, {{ scaling.fill | int }}) as {{ x }}
        {%- else %}
        case when abs({{ x }}) < 'infinity' then greatest(-1e250, least({{ x }}, {{ '1e250' if scaling.ceiling is none else real(scaling.ceiling) }})) else {{ real(scaling.fill) }} end as {{ x }}
        {%- endif %}
        {%- endfor +%}
    from measured
    offset 0
),

scaled as (
    select
        entity_id
        {%- for scaling in scalings %},
        {% set x = "x" ~ loop.index %}
        {% if scaling.feature.levels %}
        {{ x }}
        {%- else %}
        {% set value = x if scaling.log_unit is none else "sign(%s) * ln(abs(%s) / %s + 1)" % (x, x, real(scaling.log_unit)) %}
        ({{ value }} - {{ real(scaling.centre) }}) / {{ real(scaling.scale) }} as {{ x }}
        {%- endif %}
        {%- endfor +%}
    from filled
    offset 0
),

-- The model compares rows in float32.
{{ "standardized" if projection else "points" }} as (
    select
        entity_id
        {%- for scaling in scalings %},
        {% set x = "x" ~ loop.index %}
        {{ x if scaling.feature.levels else rounded(x) ~ " as " ~ x }}
        {%- endfor +%}
    from scaled
    offset 0
),

{% if projection %}
components (number, axis) as (
    values
    {% for axis in model.preprocessing.components %}
        ({{ loop.index }}, {{ numbers(axis) }}){{ "," if not loop.last }}
    {% endfor %}
),

points as (
    select entity_id, array_agg(coordinate order by number) as projected
    from (
        select place, entity_id, number, ({{ projection }})::real::float8 as coordinate
        from (select *, row_number() over () as place from standardized) as numbered
        cross join components
        offset 0
    ) as coordinates
    group by place, entity_id
),

{% endif %}
{% endif %}
{% if not costs %}
assigned as (
    select
        entity_id,
        (array[{% for label in cells %}{{ ids[label] }}{{ ", " if not loop.last }}{% endfor %}])[
            {{ cell }}
        ] as segment_id
    from points
    offset 0
)
{% else %}
segments (label, segment_id, {{ costs.parameters | join(", ") }}) as (
    values
    {% for id in ids %}
        {% set label = loop.index0 %}
        ({{ label }}, {{ id }}
        {%- for column in costs.parameters.values() -%}
        {% if column.ndim == 1 %}, {{ real(column[label]) }}::float8
        {%- else %}, {{ numbers(column[label]) }}
        {%- endif %}
        {%- endfor %}){{ "," if not loop.last }}
    {% endfor %}
),

-- The least cost wins, and the first label on a tie.
{% set segment_id = "case when x is not null then segment_id end as segment_id" if sphere else "segment_id" %}
assigned as (
{% if dialect == "postgres" %}
    select entity_id, {{ segment_id }}
    from points
    cross join lateral (
        select segment_id
        from segments
        order by
            {{ costs.expression }},
            label
        limit 1
    ) as best
{% else %}
    select distinct on (place) entity_id, {{ segment_id }}
    from (select *, row_number() over () as place from points) as numbered
    cross join segments
    order by
        place,
        {{ costs.expression | replace("\n    ", "\n") }},
        label
{% endif %}
)
{% endif %}

select
    entity_id,
    segment_id,
    case segment_id
        {% for segment in model.segments | sort(attribute="id") %}
        when {{ segment.id }} then {{ segment.name | literal }}
        {% endfor %}
    end as segment_name
{% if rules %}
from (
    select entity_id, segment_id from assigned
    union all
    select entity_id, {{ ruled() }} from features where {{ ruled() }} is not null
) as everyone
{%- else %}
from assigned
{%- endif %}
