-- One row per snapshot date.
select {{ day }} as day, true as has_customer, count(*) as lines from {{ relation }} group by all
