-- One row per row of a table in any of the given runs. Runs whose columns differ are read apart.
{% for relation in relations %}
select * from {{ relation }}
{% if not loop.last %}
union all by name
{% endif %}
{% endfor %}
