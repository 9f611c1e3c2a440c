-- One row: the lowest and the highest customer number.
select coalesce(min({{ entity }}), 0), coalesce(max({{ entity }}), 0) from {{ relation }}
