-- One row per record of the files, all as text: DuckDB's own guesses at types can round money.
{% for layout in layouts %}
from read_csv(
    {{ layout.files | literal }},
    columns = { {% for column in layout.columns %}{{ column | literal }}: 'varchar', {% endfor %} },
    delim = {{ layout.delimiter | literal }},
    quote = '"',
    escape = '"',
    header = true,
    auto_detect = false,
    compression = 'none',
    hive_partitioning = false,
    max_line_size = {{ longest }}
)
{{ "" if loop.last else "union all by name" }}
{% endfor %}
