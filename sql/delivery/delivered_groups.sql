-- One row per group and night in the schema, in place of one per night.
alter table {{ path(delivered) }}
    drop constraint {{ (delivered ~ "_pkey") | name }},
    add group_name text,
    add unique (group_name, as_of);
comment on column {{ path(delivered) }}.group_name is 'The group whose night it is.'
