-- One row per source: for each column, a value that its parser cannot read, if there is one.
select
{% for column, parser in parsers.items() %}
{% set cell = column | name ~ "::varchar" %}
    min(
        case when {{ parser.of(cell) }} is null then
            case when lower(trim({{ cell }})) not in {{ no_value | literal }} then trim({{ cell }}) end
        end
    ),
{% endfor %}
from {{ relation }}
