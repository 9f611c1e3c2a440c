-- One row per source row that is not blank, with its text read as numbers, dates or ids.
select
{% for column in columns %}
{% set cell = "cells." ~ column | name ~ "::varchar" %}
{% if column in zoned %}
    {{ zoned[column] }} as {{ column | name }},
{% elif column not in parsers %}
    {{ column | name }},
{% elif parsers[column].expects %}
    coalesce(
        {{ parsers[column].of(cell) }},
        case when lower(trim({{ cell }})) not in {{ no_value | literal }} then error({{ misfit | literal }}) end
    ) as {{ column | name }},
{% else %}
    {{ parsers[column].of(cell) }} as {{ column | name }},
{% endif %}
{% endfor %}
from {{ relation }} as cells
{% if filled %}
where case
    -- The quickest test settles nearly every row.
    when cells.{{ filled[0] | name }} >= '!' then true
{% for column in filled %}
    when trim(cells.{{ column | name }}) <> '' then true
{% endfor %}
end
{% endif %}
